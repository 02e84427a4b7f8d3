"""The floor of an operation: the same work with its libraries alone, and no check, cache or message.

`operations_floor.py` takes jobs on stdin. `operations_floor.py JOB ANSWER` does the one job in that file, and
prints the answer in the other. Each library is imported where it is used, so a job pays for no other.
A job that only passes rows on has them in plain lists. One that computes uses pandas.
"""

import io
import json
import re
import sys
import time
from contextlib import redirect_stdout, suppress
from datetime import UTC, datetime
from functools import cache, partial
from importlib import import_module
from itertools import count, zip_longest
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

_QUOTE_CELLS = {
    "tencent": ("~", [1, 3, 4, 5, 6, 30, 33, 34, 37]),
    "sina": (",", [0, 1, 2, 3, 4, 5, 8, 9, 30]),
}


def _typed(rows, names=None):
    """Return the columns of rows by name or by place, as numbers if they hold nothing else."""
    if rows and isinstance(rows[0], dict):
        columns = {name: [row.get(name) for row in rows] for name in rows[0]}
    else:
        columns = dict(zip(names or count(), zip_longest(*rows), strict=False))
    for name, cells in columns.items():
        with suppress(ValueError, TypeError):
            columns[name] = [None if cell in (None, "", "N/A") else float(cell) for cell in cells]
    return columns


def _records(value):
    """Return the items of every list of rows in a JSON value."""
    if isinstance(value, dict):
        return [row for child in value.values() if isinstance(child, dict | list) for row in _records(child)]
    return value if value and isinstance(value[0], dict | list) else []


def _json_at(text, position):
    return json.JSONDecoder().raw_decode(text, position)[0]


def _decoded(vendor, operation, reply):
    if vendor == "ecb":
        import csv
        from zipfile import ZipFile

        archive = ZipFile(io.BytesIO(reply.content))
        names, *rows = csv.reader(archive.read(archive.namelist()[0]).decode().splitlines())
        return _typed(rows, names)
    if operation == "quote":
        separator, wanted = _QUOTE_CELLS[vendor]
        lines = (line.split(separator) for line in re.findall(r'="(.+)"', reply.content.decode("gbk")))
        return _typed([[cells[at] for at in wanted] for cells in lines])
    text = reply.content.decode(reply.charset_encoding or "utf-8", "replace")
    if "<td" in text:
        return _typed([re.findall(r"<td[^>]*>(.*?)</td>", row, re.DOTALL) for row in text.split("<tr")])
    if operation == "script":
        units, cumulative = (
            _json_at(text, text.index("[", text.index(name)))
            for name in ("Data_netWorthTrend", "Data_ACWorthTrend")
        )
        return _typed(units) | {"cumulative": [nav for _, nav in cumulative]}
    rows = _records(_json_at(text, re.search(r"[\[{]", text).start()))
    return _typed([row for row in rows if type(row) is type(rows[0])])


@cache
def _http():
    import httpx

    return httpx.Client(trust_env=False, timeout=60)


@cache
def _baostock(address):
    import baostock
    from baostock.common import contants

    contants.BAOSTOCK_SERVER_IP, contants.BAOSTOCK_SERVER_PORT = address.hostname, address.port
    with redirect_stdout(None):
        baostock.login()
    return baostock


def _from_baostock(url, target):
    name, _, *arguments = target.split("|")
    arguments = arguments if name.startswith("query_daily_") else arguments[2:]  # the rest have pages
    result, rows = getattr(_baostock(urlsplit(url)), name)(*arguments), []
    while result.next():
        rows.append(result.get_row_data())
    if result.error_code != "0":
        raise RuntimeError(f"{target}: {result.error_msg}")
    return _typed(rows, result.fields)


@cache
def _yahoo(url):
    from curl_cffi.requests import Session

    class OnLoopback(Session):
        def request(self, method, address=None, **options):
            path = urlsplit(address or options.pop("url"))._replace(scheme="", netloc="").geturl()
            return super().request(method, url + path, **options | {"allow_redirects": False})

    return OnLoopback(impersonate="chrome")


def _from_yahoo(url, target):
    import yfinance

    asked = urlsplit(target)
    ticker, query = asked.path.rpartition("/")[2], dict(parse_qsl(asked.query))
    start, end = (datetime.fromtimestamp(int(query[name]), UTC) for name in ("period1", "period2"))
    # With these, the library sends the gateway's requests, no more and no fewer.
    yfinance.cache.get_tz_cache().store(ticker, "Asia/Hong_Kong" if ".HK" in ticker else "America/New_York")
    yfinance.data.YfData.cache_get.cache_clear()
    frame = yfinance.Ticker(ticker, session=_yahoo(url)).history(start=start, end=end, auto_adjust=False)
    return dict(frame.tz_localize(None).reset_index().items())


def _replayed(requests):
    """Send each request with the bare client, and yield its kind with its decoded reply."""
    for vendor, url, operation, target, headers in requests:
        if vendor == "baostock":
            yield operation, _from_baostock(url, target)
        elif vendor == "yfinance":
            yield operation, _from_yahoo(url, target)
        else:
            reply = _http().get(url + target, headers=headers).raise_for_status()
            yield operation, _decoded(vendor, operation, reply)


def _figures(closes):
    changes = closes.pct_change()
    return closes.iloc[-1] / closes.iloc[0], (closes / closes.cummax()).min(), changes.std(), changes


def _indicators(close):
    """Return ma20, rsi14, macd and boll20."""
    moves, mean = close.diff(), close.rolling(20).mean()
    gain, size = (one.ewm(alpha=1 / 14).mean() for one in (moves.clip(lower=0), moves.abs()))
    spread, band = close.ewm(span=12).mean() - close.ewm(span=26).mean(), 2 * close.rolling(20).std()
    signal = spread.ewm(span=9).mean()
    return mean, 100 * gain / size, spread, signal, spread - signal, mean + band, mean - band


class Floor:
    """Each public method but the last four is one kind of job."""

    def fetch(self, requests):
        return list(_replayed(requests))

    def nothing(self):
        """An answer that needs no reading and no computing costs only its delivery."""

    def stored(self, file, symbol):
        """Read one stock's bars from Parquet, and work out what `series` does."""
        import pyarrow.parquet

        bars = pyarrow.parquet.read_table(file, filters=[("symbol", "=", symbol)])
        return _figures(closes := bars["close"].to_pandas()), _indicators(closes)

    def chart(self, requests, closes, script, file):
        """Also write the series to a page, with the script that draws it."""
        _, indicators = self.series(requests, closes, indicators=True)
        drawn = "".join(one.to_json() for one in indicators)
        Path(file).write_bytes(Path(script).read_bytes() + drawn.encode())

    def series(self, requests, closes, indicators=False):
        """Also work out returns, drawdowns and volatilities, and of several series their correlations.

        Each of `closes` is an instrument's rows of day and close, since any vendor may have given those.
        """
        import pandas

        self.fetch(requests)
        columns = (zip(*rows, strict=True) for rows in closes)
        closes = [pandas.Series(values, pandas.DatetimeIndex(days)) for days, values in columns]
        if len(closes) == 1:
            return _figures(closes[0]), indicators and _indicators(closes[0])
        *figures, changes = _figures(table := pandas.concat(closes, axis=1, sort=True).ffill())
        return figures, changes.corr(), table.groupby(table.index.year).last().pct_change()

    def freeze(self, requests, folder):
        """Also write the replies of each kind to one Parquet file."""
        import pandas

        kinds = {}
        for (vendor, *_), (operation, frame) in zip(requests, _replayed(requests), strict=True):
            if frame and operation != "dividends":
                kept = dict(list(frame.items())[: 6 if vendor == "tencent" else None])
                kinds.setdefault(f"{vendor}-{operation}", []).append(pandas.DataFrame(kept))
        Path(folder).mkdir()
        for kind, frames in kinds.items():
            pandas.concat(frames).rename(columns=str).to_parquet(Path(folder, kind), compression="zstd")

    def search(self, names, query, limit):
        words = query.casefold()
        found = (one for one in _read_once(names) if words in one[1].casefold() or one[0].startswith(query))
        return sorted(found)[:limit]

    def manifests(self, folder):
        return [json.loads(file.read_bytes()) for file in Path(folder).glob("*/manifest.json")]

    def verify(self, folder):
        """Hash each file, and the values in it."""
        import hashlib

        import pyarrow.parquet

        digest = hashlib.sha256()
        for file in filter(Path.is_file, Path(folder).rglob("*.parquet")):
            digest.update(file.read_bytes())
            for column in pyarrow.parquet.ParquetFile(file).read().columns:
                for values in filter(None, (one for chunk in column.chunks for one in chunk.buffers())):
                    digest.update(values)
        return digest.hexdigest()

    def sql(self, query):
        import duckdb

        with duckdb.connect() as database:
            return database.execute(query).fetchall()

    def panel(self, folder, start, symbols, fields):
        from types import SimpleNamespace

        from panel import alone

        return alone(SimpleNamespace(folder=Path(folder), start=start), symbols, fields)["close"]

    def load(self, kind, arguments):
        self._job, self._result = partial(getattr(self, kind), **arguments), None

    def run(self):
        """Do the job that was loaded, and return its milliseconds."""
        started = time.perf_counter()
        self._result = self._job()
        return 1000 * (time.perf_counter() - started)

    def result(self):
        return self._result.sum().tolist() if hasattr(self._result, "sum") else self._result

    def numbers(self, requests):
        """Return every number in these replies, so that an answer can be checked against them."""
        columns = (column for _, table in _replayed(requests) for column in table.values())
        return [cell for column in columns for cell in column if isinstance(cell, float)]


@cache
def _read_once(file):
    return json.loads(Path(file).read_bytes())


def _as_command(job, answer):
    """Load the three libraries on which every command is built, then do the job and print its answer."""
    import anyio
    import click
    from pydantic import create_model

    anyio.run(anyio.sleep, 0)
    create_model("Request", code=str)
    (floor := Floor()).load(*job)
    floor.run()
    click.echo(json.dumps(answer, ensure_ascii=False))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        _as_command(*(json.loads(Path(file).read_bytes()) for file in sys.argv[1:]))
    else:
        from speed_remote import obey

        # A library that no round of warming up happened to use must not be loaded in a timed one.
        for library in ("baostock", "duckdb", "pandas", "pyarrow.dataset", "pyarrow.parquet", "yfinance"):
            import_module(library)
        _http()
        obey(Floor())
