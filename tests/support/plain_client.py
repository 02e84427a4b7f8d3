"""Reads the stand-ins through plain HTTP, so that their tests do not rest on our adapters."""

import http.client
from contextlib import closing
from datetime import date, timedelta
from types import SimpleNamespace
from urllib.parse import urlsplit

CALENDAR_DAYS = [date(2009, 12, 1) + timedelta(days=offset) for offset in range(6240)]
WEEKDAYS = [day for day in CALENDAR_DAYS if day.weekday() < 5]
SESSIONS = dict.fromkeys(("CN", "HK", "US"), WEEKDAYS)
START, END = date(2024, 9, 2), date(2024, 9, 30)


def address(box, vendor):
    url = urlsplit(box.base_urls[vendor])
    return url.hostname, url.port


def get(box, vendor, target, headers=None, timeout=10):
    with closing(http.client.HTTPConnection(*address(box, vendor), timeout=timeout)) as connection:
        connection.request("GET", target, headers=headers or {})
        response = connection.getresponse()
        return SimpleNamespace(status=response.status, headers=response.headers, body=response.read())


def csindex_target(code="000300", start=START, end=END):
    return f"/csindex-home/perf/index-perf?indexCode={code}&startDate={start:%Y%m%d}&endDate={end:%Y%m%d}"


def tencent_target(key="sh600519", start=START, end=END, count=640):
    return f"/appstock/app/kline/kline?param={key},day,{start},{end},{count}"


def yahoo_target(symbol="AAPL", start=START, end=END):
    since, until = ((day - date(1970, 1, 1)).days * 86400 for day in (start, end + timedelta(days=1)))
    return f"/v8/finance/chart/{symbol}?period1={since}&period2={until}&interval=1d&events=div,splits"


def true_closes(box, symbol, start=START, end=END):
    return [bar.close for bar in box.market.listing(symbol).bars if start <= bar.date <= end]
