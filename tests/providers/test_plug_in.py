"""The worked example of the docs, installed as a distribution with an entry point."""

import json
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from crossquote.contracts.capability import Offer, Pace
from crossquote.contracts.datasets import Dataset, Table
from crossquote.contracts.errors import SettingsError
from crossquote.contracts.outcomes import Outcome, VendorFailure
from crossquote.gateway import Gateway
from crossquote.providers import Provider
from crossquote.providers.datasets import STANDARD
from crossquote.providers.listing import Lister
from crossquote.providers.registry import BUILT_IN
from crossquote.providers.tabular import Tabular, table_of
from support import first_release
from support.command import crossquote
from support.examples import ROOT, blocks
from support.loopback import loopback_settings, write_settings


def example_on(page):
    """The plug-in's module, and the entry point that registers it."""
    module = next(block for block in blocks("python", [page]) if block.startswith("# house_prices.py"))
    return module, next(block for block in blocks("toml", [page]) if "entry-points" in block)


TODAY = example_on(ROOT / "docs" / "adding-a-provider.md")
EXAMPLES = {example_on(first_release.EXAMPLES): "0.1.0", TODAY: "today"}  # one entry while they are equal


def install(folder, module, project):
    entries = tomllib.loads(project)["project"]["entry-points"]
    info = folder / "house_prices-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: house-prices\nVersion: 1.0\n")
    ((group, points),) = entries.items()
    (info / "entry_points.txt").write_text(
        f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in points.items())
    )
    (folder / "house_prices.py").write_text(module, encoding="utf-8")
    return {"PYTHONPATH": str(folder)}


@pytest.fixture
def house_url(vendors):
    class Service(BaseHTTPRequestHandler):
        def do_GET(self):
            listing = vendors.market.listing(self.path.partition("?")[0].rpartition("/")[2])
            closes = {str(bar.date): bar.close for bar in listing.bars}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"symbol": listing.symbol, "closes": closes}).encode())

    yield from serving(Service)


def serving(service):
    with HTTPServer(("127.0.0.1", 0), service) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("example", EXAMPLES, ids=EXAMPLES.get)
def test_the_example_becomes_a_witness(example, vendors, house_url, home, tmp_path):
    env = install(tmp_path / "site", *example)
    settings = loopback_settings(vendors, ("tencent", "house"))
    settings["providers"]["house"] = {"base_url": house_url}
    write_settings(home / "config.toml", settings)
    result = crossquote("history", "600519", "--end", "2024-09-30", "--format", "json", env=env)
    check = json.loads(result.stdout)["corroboration"]
    assert (check["verdict"], check["witnesses"]) == ("confirmed", ["house"])


@pytest.mark.parametrize(
    ("module", "cause"),
    [("import absent_library", "failed to load"), (TODAY[0].replace("upstream =", "source ="), "`upstream`")],
    ids=["import", "declaration"],
)
def test_a_broken_plug_in_is_named(tmp_path, module, cause):
    result = crossquote("doctor", "--offline", env=install(tmp_path / "site", module, TODAY[1]))
    assert result.returncode == 2
    assert "plug-in 'house'" in result.stderr
    assert cause in result.stderr


@pytest.fixture
def ratings_url():
    class Service(BaseHTTPRequestHandler):
        def do_GET(self):
            rows = [{"symbol": "600519.SH", "day": f"2024-09-0{day}", "score": day} for day in (4, 2, 3)]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"rows": rows}).encode())

    yield from serving(Service)


def test_a_plug_in_adds_a_dataset_that_can_be_frozen(vendors, ratings_url, home, tmp_path):
    page = ROOT / "docs" / "adding-a-provider.md"
    module = next(block for block in blocks("python", [page]) if block.startswith("# house_ratings.py"))
    env = install(tmp_path / "site", module, TODAY[1].replace(":House", ":Ratings"))
    settings = loopback_settings(vendors, ("csindex", "house"))
    settings["providers"]["house"] = {"base_url": ratings_url}
    write_settings(home / "config.toml", settings)
    days = ["--start", "2024-09-02", "--end", "2024-09-30"]
    assert "Our analysts' scores" in crossquote("dataset", env=env).stdout
    created = crossquote(
        "snapshot", "create", "s", "000300.SH", *days, "--dataset", "ratings code=600519", env=env
    )
    assert created.returncode == 0, created.stderr
    for how in (days, ["--snapshot", "s"]):
        read = crossquote(
            "dataset", "ratings", "600519", *how, "--as-of", "2024-09-03", "--format", "csv", env=env
        )
        assert read.stdout.split() == ["symbol,day,score", "600519.SH,2024-09-02,2", "600519.SH,2024-09-03,3"]
    refused = crossquote("dataset", "ratings", "000858.SZ", *days, env=env)
    assert (refused.returncode, "answered for 600519.SH" in refused.stderr) == (4, True)


def test_a_key_that_a_plug_in_puts_into_its_failure_is_scrubbed(monkeypatch, clock):
    class Careless(Provider):
        name = upstream = "careless"
        pace, offers = Pace("careless.invalid"), (Offer("market_price", ("SH",), ("index",)),)

        async def series(self, query, call):
            raise VendorFailure(Outcome.VENDOR_ERROR, f"rejected {self.toolkit.secrets.get('CARELESS_KEY')}")

    monkeypatch.setenv("CARELESS_KEY", "made-up-key-0123456789")
    with Gateway(providers=[Careless], clock=clock) as gateway:
        said = gateway.price_history("000300.SH").model_dump_json() + json.dumps(gateway.describe())
    assert "rejected [secret]" in said
    assert "made-up-key" not in said


RATINGS = Dataset("ratings", "stocks", "Made-up scores", "code! start end")
SOUND = Table(RATINGS, "ratings", {"symbol": "{code}"}, "symbol day score")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"dataset": RATINGS._replace(name="valuation")}, "Another dataset has this name"),
        ({"dataset": RATINGS._replace(name="house-Ratings")}, "small letters"),
        ({"dataset": RATINGS._replace(arguments="code! sector")}, "Unknown argument 'sector'"),
        ({"dataset": STANDARD["valuation"]}, "give `public_on`"),
        ({"params": {"symbol": "{symbol}"}}, "Unknown name in a template 'symbol'"),
        ({"params": {"from": "{start:%Y%m%d}"}}, "Pass {code}"),
        ({"params": {"symbol": "{code}", "y": "{year}"}}, "Unknown name in a template 'year'"),
        ({}, "Give `dated_by`"),
        ({"dated_by": "date"}, "Unknown column 'date'"),
    ],
)
def test_a_table_that_could_give_the_wrong_rows_is_refused_at_the_start(change, cause):
    class House(Provider, Tabular):
        name = upstream = "house"
        pace, tables = Pace("house.invalid"), (SOUND._replace(**change),)

        async def table(self, *arguments):
            return table_of([])

    with pytest.raises(SettingsError, match=cause), Gateway(providers=[House]) as gateway:
        gateway.dataset("ratings", code="600519.SH")


def test_a_defect_in_one_list_of_names_is_logged_and_spares_the_others(vendors, clock, caplog):
    class Broken(Provider, Lister):
        name = upstream = "broken"
        pace, lists = Pace("broken.invalid"), ("fund",)

        async def entries(self, call):
            raise KeyError("name")

    settings = loopback_settings(vendors, ("cninfo", "broken"))
    with Gateway(settings, clock=clock, providers=[*BUILT_IN, Broken]) as gateway:
        found = gateway.search("五粮液")
    assert (found.status, found.matches[0].symbol) == ("partial", "000858.SZ")
    assert caplog.text.count("KeyError: 'name'") == 1
