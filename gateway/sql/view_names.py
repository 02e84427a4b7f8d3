"""The names of a snapshot's views."""

# Each with what a plain listing is sorted by. The files of two already give each symbol's days in order.
VIEWS: dict[str, str | None] = {
    "bars": None,
    "bars_adjusted": "symbol, date",
    "daily": None,
    "navs": "symbol, date",
    "members": "symbol, start",
    "factors": "symbol, start",
    "events": "symbol, date",
    "gaps": "symbol, start",
    "calendar": "market, date",
    "instruments": "symbol",
    "fundamentals": "symbol, statement, period, field",
    "fundamentals_versions": "symbol, statement, period, version, field",
}
