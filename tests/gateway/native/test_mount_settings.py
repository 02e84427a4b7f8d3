import json

import pytest
from crossquote.gateway import Gateway, SettingsError
from crossquote.gateway.native.aggregator import claims_by_name, name_problem
from crossquote.gateway.native.field_removal import without_fields
from crossquote.gateway.native.mount import PRESETS, Mount
from support.samples import SAMPLES, needs_samples

URL = "http://127.0.0.1:9/mcp"


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"url": URL}, "list the tools to admit"),
        ({"url": URL, "tool": ["*"]}, "Did you mean 'tools'"),
        ({"tools": ["*"]}, "either `url` or `command`"),
        ({"preset": "wnd_stock"}, "Did you mean 'wind_stock'"),
        ({"url": "ftp://127.0.0.1", "tools": ["*"]}, "https://"),
        ({"url": "http://me:hunter2@127.0.0.1", "tools": ["*"]}, "token_env"),
        ({"url": URL + "?t={token}", "tools": ["*"]}, "token_env"),
        ({"command": "node server.js", "tools": ["*"]}, "command: .*list"),
        ({"url": URL, "tools": ["*"], "headers": {"X-Key": "hunter2\r\nHost: x"}}, "headers"),
    ],
)
def test_a_mistake_names_the_mount_and_repeats_no_secret(table, cause):
    with pytest.raises(SettingsError, match=cause) as error:
        Gateway({"native": {"mine": table}})
    assert "native.mine" in str(error.value)
    assert "hunter2" not in str(error.value)


def test_a_name_must_fit_an_address_and_a_tool_name():
    with pytest.raises(SettingsError, match="name a mount"):
        Gateway({"native": {"../x": {"url": URL, "tools": ["*"]}}})


@needs_samples
def test_presets_admit_the_recorded_tools_that_read_and_no_other():
    westock = Mount.model_validate({"preset": "westock"})
    for tool in (SAMPLES / "westock" / "tool_names.txt").read_text().split():
        assert westock.admits(tool) != tool.startswith("portfolio_")
    for server, tools in json.loads((SAMPLES / "wind" / "tool_manifest.json").read_text()).items():
        (name,) = (name for name, preset in PRESETS.items() if f"vserver_{server}/" in preset["url"])
        assert all(map(Mount.model_validate({"preset": name}).admits, tools))


def test_the_tushare_preset_has_its_token_in_the_address_and_leaves_portfolios_alone():
    tushare = Mount.model_validate({"preset": "tushare"})
    assert (tushare.address.partition("?")[2], tushare.token_env) == ("token={token}", "TUSHARE_TOKEN")
    assert (tushare.admits("daily"), tushare.admits("p_save")) == (True, False)


def test_a_contested_or_overlong_name_goes_to_nobody_and_is_reported():
    claims = claims_by_name({"a": ["b__c", "fine", "x" * 62], "a__b": ["c"]})
    contested, fine, overlong = (name_problem(*named) for named in claims.items())
    assert (claims["a__fine"], fine) == ([("a", "fine")], None)
    assert "[native.a] and 'c' of [native.a__b]" in contested
    assert "longer than the 64 characters" in overlong


def test_redaction_reaches_into_json_text_and_leaves_other_text_alone():
    result = {"phone": 1, "content": [{"text": '{"rows": [{"phone": 2, "a": 3}]}'}, {"text": '{ "a":1.50 }'}]}
    assert without_fields(result, ["phone"]) == {
        "content": [{"text": '{"rows": [{"a": 3}]}'}, {"text": '{ "a":1.50 }'}]
    }
