import pytest
from crossquote.gateway import Gateway, SettingsError

TEXT = '# 行情设置\n[routing]\ndeadline = 7\nproviders = ["csindex"]\n\n[cache]\ndir = "行情缓存"\n'
ONE_DAY = ("000300.SH", "2024-09-02", "2024-09-02")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, monkeypatch, encoding, newline):
    file = tmp_path / "settings" / "config.toml"
    file.parent.mkdir()
    file.write_text(TEXT, encoding=encoding, newline=newline)
    monkeypatch.chdir(tmp_path)
    with Gateway("settings/config.toml") as gateway:
        overview = gateway.describe()
        gateway.price_history(*ONE_DAY, cache="only")
    assert overview["deadline_seconds"] == 7
    assert [provider["name"] for provider in overview["providers"] if provider["enabled"]] == ["csindex"]
    assert (file.parent / "行情缓存" / "crossquote").is_dir()


def test_letter_case_does_not_matter():
    with Gateway({"Routing": {"Deadline": 7}, "PROVIDERS": {"Tencent": {"Enabled": False}}}) as gateway:
        overview = gateway.describe()
    assert overview["deadline_seconds"] == 7
    assert not next(one for one in overview["providers"] if one["name"] == "tencent")["enabled"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[routing]\ndeadlin = 5", "Did you mean 'deadline'"),
        ("[routng]", "Did you mean 'routing'"),
        ("[providers.baostok]", "Did you mean 'baostock'"),
        ("[providers.akshare]\naccept_term = true", "Did you mean 'accept_terms'"),
        ('[routing]\nproviders = ["yahoo"]', "Unknown provider 'yahoo'"),
        ("[routing]\ndeadline = 0", "routing.deadline"),
        ("[routing]\ndeadline = nan", "routing.deadline"),
        ("[routing]\ngrace = true", "number of seconds"),
        ('[providers.tencent]\nbase_url = "http://127.0.0.1/path"', "scheme, host and port only"),
        ("version = 2", "Upgrade Crossquote"),
        ('[cache]\ndir = "C:\\Users"', "line 2"),
        pytest.param("a = " + "[" * 5000, "nest|not valid TOML", id="deep"),
        pytest.param("#" * (2 << 20), "over 1 MiB", id="large"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(home, text, cause):
    home.mkdir()
    (home / "config.toml").write_text(text)
    with pytest.raises(SettingsError, match=cause) as error:
        Gateway()
    assert "config.toml" in str(error.value)


def test_a_password_in_a_bad_address_is_not_repeated():
    with pytest.raises(SettingsError) as error:
        Gateway({"providers": {"tencent": {"base_url": "http://me:hunter2@127.0.0.1"}}})
    assert "hunter2" not in str(error.value)
