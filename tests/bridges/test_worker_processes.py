import subprocess

import pytest
from crossquote.sandbox import Fault
from support.bench import closes, open_bench, outcome
from support.command import CROSSQUOTE
from support.loopback import loopback_settings, write_settings
from support.worker_processes import eventually, has_ended, workers

PROGRAMS = {"baostock": "baostock_query", "yfinance": "yahoo_chart", "akshare": "akshare_nav"}
SYMBOLS = {"baostock": "600{}.SH", "yfinance": "00{}.HK", "akshare": "161{}.OF"}

# Prints at start-up and on each use of a socket: through Python, and straight to the descriptors.
pytestmark = pytest.mark.starts_workers_anew

NOISE = """
import os, sys
print("no line end", end="", flush=True)
def chatter(event, _):
    if event.startswith("socket."):
        print('{"result": {"rows": []}}', flush=True)
        os.write(1, b"\\xff\\n" * 50_000)
        os.write(2, b"\\xff\\n" * 50_000)
sys.addaudithook(chatter)
"""


@pytest.mark.parametrize("provider", PROGRAMS)
def test_a_worker_stays_warm_holds_no_secret_and_ends_with_its_gateway(provider, monkeypatch):
    for name in ("TUSHARE_TOKEN", "WIND_API_KEY", "WESTOCK_TOKEN", "ANY_OTHER_NAME"):
        monkeypatch.setenv(name, "made-up-secret")
    monkeypatch.setenv("HTTPS_PROXY", "http://user:made-up-secret@127.0.0.1:1")
    others = set(workers(PROGRAMS[provider]))
    with open_bench() as bench:
        seen = set()
        for _ in range(3):
            assert bench.read(provider, bench.fresh(SYMBOLS[provider])).status == "available"
            seen |= set(workers(PROGRAMS[provider])) - others
        (worker,) = seen
        assert "PATH" in worker.environ()
        assert "made-up-secret" not in str(worker.environ())
        if provider == "baostock":
            assert bench.operations(provider).count("login") == 1
    assert has_ended(worker)


def test_prints_cannot_corrupt_the_pipe(tmp_path, monkeypatch, capfd):
    (tmp_path / "sitecustomize.py").write_text(NOISE)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with open_bench() as bench:
        for symbol in ("600100.SH", "600101.SH"):
            assert closes(bench.read("baostock", symbol)) == bench.true_closes(symbol)
    assert capfd.readouterr() == ("", "")


def test_a_hung_or_dead_worker_is_replaced():
    others = set(workers("baostock_query"))
    with open_bench(deadline=1) as bench:
        bench.read_when_warm("baostock", "399{}.SZ")
        (hung,) = set(workers("baostock_query")) - others
        hung.suspend()  # so that no time limit inside it can help
        assert outcome(bench.read("baostock", bench.fresh("399{}.SZ"))) == "timeout"
        eventually(lambda: has_ended(hung))

        bench.read_when_warm("baostock", "399{}.SZ")
        (replacement,) = set(workers("baostock_query")) - others
        replacement.kill()
        bench.read_when_warm("baostock", "399{}.SZ")


@pytest.mark.parametrize(("provider", "symbol"), [("baostock", "000300.SH"), ("yfinance", "AAPL")])
def test_a_blocked_worker_ends_when_its_parent_is_killed(vendors, home, provider, symbol):
    write_settings(home / "config.toml", loopback_settings(vendors, [provider], routing={"deadline": 120}))
    vendors.set_fault(provider, Fault("silent"))
    command = [*CROSSQUOTE, "history", symbol, "--start", "2024-05-06", "--end", "2024-06-28"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as parent:
        try:
            eventually(lambda: {"login", "chart"} & {seen.operation for seen in vendors.requests(provider)})
            (worker,) = workers(PROGRAMS[provider], parent.pid)
        finally:
            parent.kill()
    eventually(lambda: has_ended(worker), seconds=20)
