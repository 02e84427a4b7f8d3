"""Strict comparisons, and messages whose next step can help. The data is made up."""

import pytest
from click.testing import CliRunner
from crossquote.gateway import RequestError, StrictError
from crossquote.gateway.cli.app import main
from support.hosted import call_tool
from support.loopback import loopback_settings, write_settings

SEPTEMBER = {"start": "2024-09-01", "end": "2024-09-30"}


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def test_a_strict_comparison_leaves_nobody_out(connect, vendors, home, clock):
    gateway, codes = connect("baostock"), ["600519.SH", "309999.SZ"]
    assert gateway.compare(codes[:1], **SEPTEMBER, strict=True).status == "available"
    with pytest.raises(StrictError, match="309999"):
        gateway.compare(codes, **SEPTEMBER, strict=True)
    with pytest.raises(RequestError, match="could be"):
        gateway.compare(["600519.SH", "000001"], **SEPTEMBER, strict=True)
    settings = loopback_settings(vendors, ["baostock"])
    told = call_tool(
        "compare_performance", {"codes": codes, **SEPTEMBER, "strict": True}, settings, clock=clock
    )
    assert (told.is_error, "Strict read" in told.content[0].text) == (True, True)
    write_settings(home / "config.toml", settings)
    refused = run("compare", *codes, "--start", "2024-09-01", "--end", "2024-09-30", "--strict")
    assert (refused.exit_code, refused.stdout) == (4, "")


def test_a_quote_says_which_name_a_ticker_displaced(connect):
    assert "^DJI.US" in " ".join(connect("tencent").quotes(["Dow"]).warnings)


def test_an_option_is_suggested_only_for_a_slip():
    other, slip = (run("history", "600519", option, "2024-09-02") for option in ("--date", "--strat"))
    assert (other.exit_code, "Did you mean" in other.stderr, "--start, --end" in other.stderr) == (
        2,
        False,
        True,
    )
    assert "Did you mean '--start'?" in slip.stderr


def test_what_the_cache_lacks_is_not_to_be_tried_again_later(connect):
    gateway = connect("baostock", "cninfo")
    table = gateway.dataset("valuation", code="600519.SH", cache="only")
    statement = gateway.fundamentals("600519.SH", "indicators", "2024-01-01", cache="only")
    assert table.next_step == statement.next_step == "Ask again with `cache = auto`."
    with pytest.raises(RequestError, match="search for the name once"):
        gateway.dataset("valuation", code="五粮液", cache="only")


def test_a_snapshot_of_a_bond_is_refused_before_any_read(tmp_path):
    refused = run("snapshot", "create", tmp_path / "a", "600519.SH", "113517.SH", "--sandbox")
    assert (refused.exit_code, "convertible bond" in refused.stderr) == (2, True)
