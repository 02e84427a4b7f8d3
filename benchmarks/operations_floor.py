"""The floor of an operation: the same work with its libraries alone, and no check, cache or message.

`operations_floor.py` takes jobs on stdin. `operations_floor.py JOB ANSWER` does the one job in that file, and
prints the answer in the other. Each library is imported where it is used, so a job pays for no other.
"""

import io
import json
import re
import sys
import time
from contextlib import redirect_stdout, suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

# These give one series of closes for each instrument, as the column of days and the column of closes.
_CLOSES = {"bars": ("date", "close"), "chart": ("Date", "Close"), "script": ("x", "y")}
_QUOTE_CELLS = {
    "tencent": ("~", [1, 3, 4, 5, 6, 30, 33, 34, 37]),
    "sina": (",", [0, 1, 2, 3, 4, 5, 8, 9, 30]),
}


def _typed(rows, columns=None):
    import pandas

    frame = pandas.DataFrame(rows, columns=columns, dtype=object)
    typed = {}
    for name, column in frame.items():
        typed[name] = cells = column.to_numpy()
        with suppress(ValueError, TypeError):
            typed[name] = cells.astype(float) if all(cells) else pandas.to_numeric(cells)
    return pandas.DataFrame(typed, copy=False)


def _records(value):
    """Return the items of every list of rows in a JSON value."""
    if isinstance(value, dict):
        return [row for child in value.values() if isinstance(child, dict | list) for row in _records(child)]
    return value if value and isinstance(value[0], dict | list) else []


def _json_at(text, position):
    return json.JSONDecoder().raw_decode(text, position)[0]


def _decoded(vendor, operation, reply):
    import pandas

    if vendor == "ecb":
        return pandas.read_csv(io.BytesIO(reply.content), compression="zip", parse_dates=["Date"])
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
        return pandas.DataFrame(units).assign(cumulative=[nav for _, nav in cumulative])
    value = _json_at(text, re.search(r"[\[{]", text).start())
    rows = _records(value)
    return _typed([row for row in rows if type(row) is type(rows[0])]) if rows else value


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
    return frame.tz_localize(None).reset_index()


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
    """Each public method but the last three is one kind of job."""

    def fetch(self, requests):
        return list(_replayed(requests))

    def series(self, requests, indicators=False):
        """Also work out returns, drawdowns and volatilities, and of several series their correlations."""
        import pandas

        closes = []
        for operation, frame in _replayed(requests):
            if operation in _CLOSES and len(frame):
                days, values = (frame[name] for name in _CLOSES[operation])
                days = pandas.to_datetime(days, unit="ms" if operation == "script" else None)
                closes.append(pandas.Series(values.to_numpy(), days))
        if len(closes) == 1 or indicators:
            return _figures(longest := max(closes, key=len)), indicators and _indicators(longest)
        *figures, changes = _figures(table := pandas.concat(closes, axis=1, sort=True).ffill())
        return figures, changes.corr(), table.groupby(table.index.year).last().pct_change()

    def freeze(self, requests, folder):
        """Also write the replies of each kind to one Parquet file."""
        import pandas

        kinds = {}
        for (vendor, *_), (operation, frame) in zip(requests, _replayed(requests), strict=True):
            if isinstance(frame, pandas.DataFrame) and operation != "dividends":
                kinds.setdefault(f"{vendor}-{operation}", []).append(
                    frame.iloc[:, : 6 if vendor == "tencent" else None]
                )
        Path(folder).mkdir()
        for kind, frames in kinds.items():
            pandas.concat(frames).rename(columns=str).to_parquet(Path(folder, kind), compression="zstd")

    def search(self, names, query, limit):
        table = _read_once(names)
        found = table.name.str.contains(query, case=False, regex=False) | table.symbol.str.startswith(query)
        return table[found].sort_values("symbol").head(limit).to_dict("records")

    def sql(self, query):
        import duckdb

        with duckdb.connect() as database:
            return database.execute(query).fetchall()

    def panel(self, folder, start, symbols, fields):
        from types import SimpleNamespace

        from panel import alone

        return alone(SimpleNamespace(folder=Path(folder), start=start), symbols, fields)["close"]

    def run(self, kind, arguments):
        """Do a job, and return its milliseconds."""
        self._result, started = None, time.perf_counter()
        self._result = getattr(self, kind)(**arguments)
        return 1000 * (time.perf_counter() - started)

    def result(self):
        return self._result.sum().tolist() if hasattr(self._result, "sum") else self._result

    def numbers(self, requests):
        """Return every number in these replies, so that an answer can be checked against them."""
        frames = (frame for _, frame in _replayed(requests) if hasattr(frame, "select_dtypes"))
        return [
            cell for frame in frames for cell in frame.select_dtypes("number").to_numpy().ravel().tolist()
        ]


@cache
def _read_once(file):
    import pandas

    return pandas.read_parquet(file)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        job, answer = (json.loads(Path(file).read_bytes()) for file in sys.argv[1:])
        Floor().run(*job)
        print(json.dumps(answer, ensure_ascii=False))
    else:
        from speed_remote import obey

        obey(Floor())
