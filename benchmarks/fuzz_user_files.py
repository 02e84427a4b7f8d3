"""Cases for the files that users hand over. A damaged one must be read, or refused with a message."""

import json
import tomllib
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from crossquote.bridges.login_store import LoginStore
from crossquote.bridges.secrets import Secrets
from crossquote.contracts.errors import CrossquoteError
from crossquote.gateway.configuration import configure
from crossquote.gateway.doctor import recording, runs
from crossquote.gateway.engine import Engine
from crossquote.gateway.snapshots.layout import MANIFEST, read_manifest
from crossquote.gateway.snapshots.symbol_files import read_symbols
from crossquote.gateway.starting import Options, started
from crossquote.providers.registry import BUILT_IN
from crossquote.sandbox import xls
from crossquote.sandbox.vendors import hkex
from fuzz_bytes import mutated
from fuzz_files import damaged
from fuzz_structure import restructured
from fuzz_vendors import NOW

FIRST_RELEASE = Path(__file__).parents[1] / "tests" / "first_release" / "release_0_1_0"
_HOLDINGS = [["证券代码", "交易市场", "类型"], ["600519", "上海A股", "股票"], ["700", "沪港通", "股票"]]
_SYMBOL_FILES = [
    *(b"600519\n000001.SZ\nAAPL\n", b'code,market,type\n="000001",CN,stock\n00700,HK,stock\n'),
    *("证券代码\t名称\n600519\t贵州茅台\n合计\t1\n".encode(one) for one in ("utf-8", "utf-16", "gb18030")),
    b"1600519\r\n0000001\r\n31#00700\r\n",
    xls.workbook(_HOLDINGS),
    hkex.workbook(_HOLDINGS),
]
_RECORDED = ("tencent", "cninfo", "wind")  # none needs a worker, whose start would take all the time


def _written(file, content):
    file.write_bytes(content)
    return file


async def _symbols(folder, chance):
    content = damaged(chance.choice(_SYMBOL_FILES), chance, by_bytes=0.5).body
    read_symbols(_written(folder / f"symbols.{chance.choice(['csv', 'txt', 'xlsx', 'ebk'])}", content))


async def _settings(folder, chance):
    """The engine checks each provider's table. It is never started, so no address in them is contacted."""
    content = (FIRST_RELEASE / "config.toml").read_bytes()
    if chance.random() < 0.5:
        config = _written(folder / "config.toml", mutated(content, chance))
    else:
        changed = json.loads(restructured(json.dumps(tomllib.loads(content.decode())).encode(), chance).body)
        config = changed if isinstance(changed, dict) else {}
    Engine(configure(config, folder, providers=BUILT_IN))


async def _manifest(folder, chance):
    sound = FIRST_RELEASE / "snapshot"
    _written(folder / MANIFEST, damaged((sound / MANIFEST).read_bytes(), chance, by_bytes=0.5).body)
    assert read_manifest(folder) == read_manifest(sound), "manifest has changed, and passed its checksum"


async def _login(folder, chance):
    (sound,) = (FIRST_RELEASE / "logins").glob("*.json")
    stored = json.loads(sound.read_bytes())
    stored["login"] = damaged(stored["login"].encode(), chance, by_bytes=0.3).body.decode(errors="replace")
    content = json.dumps(stored).encode() if chance.random() < 0.7 else mutated(sound.read_bytes(), chance)
    store = LoginStore(_written(folder / "login.json", content), Secrets({}))
    await store.get(SimpleNamespace(kind="tokens"))


async def _recording(vendors, folder, chance):
    name = chance.choice(_RECORDED)
    if not (folder := folder / name).exists():
        options = Options({"routing": {"providers": [name]}}, sandbox=vendors, clock=lambda: NOW)
        async with started(options) as engine:
            report, recorded = await runs.examine(engine, {}, paid=True)
        recording.write(recorded, report, folder)
    file = chance.choice(sorted(one for one in folder.iterdir() if one.name != "report.json"))
    sound = file.read_bytes()
    try:
        file.write_bytes(damaged(sound, chance, by_bytes=0.2).body)
        (await runs.replay(folder)).model_dump_json()
    finally:
        file.write_bytes(sound)


async def _outcome(read, folder, chance):
    try:
        await read(folder, chance)
    except CrossquoteError:
        return "refused"
    return "ok"


def file_readers(folder, vendors):
    """Return each target's one case by name, as a function of chance."""
    readers = {"symbols": _symbols, "settings": _settings, "manifest": _manifest, "login": _login}
    readers["recording"] = partial(_recording, vendors)
    return {f"file {name}": partial(_outcome, read, folder) for name, read in readers.items()}
