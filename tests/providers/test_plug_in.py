"""The worked example of the docs, installed as a distribution with an entry point."""

import json
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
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

    with HTTPServer(("127.0.0.1", 0), Service) as server:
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


def test_a_broken_plug_in_is_named(tmp_path):
    result = crossquote(
        "doctor", "--offline", env=install(tmp_path / "site", "import absent_library", TODAY[1])
    )
    assert result.returncode == 2
    assert "plug-in 'house'" in result.stderr
