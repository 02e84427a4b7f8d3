"""The files of a snapshot, and their columns in DuckDB's types."""

from ...contracts.instrument import Basis

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
VALUE_TABLES: dict[Basis, str] = {"market_price": "bars", "unit_nav": "navs"}

# Each is NAME.parquet, sorted by its leading columns. Bars and NAVs begin 30 days before the snapshot's
# start, which holds the close that the first period's return runs from.
TABLES: dict[str, dict[str, str]] = {
    "bars": {
        "symbol": "VARCHAR",
        "date": "DATE",
        "open": "DOUBLE",
        "high": "DOUBLE",
        "low": "DOUBLE",
        "close": "DOUBLE",
        "volume": "BIGINT",
        "amount": "DOUBLE",
    },
    "navs": {
        "symbol": "VARCHAR",
        "date": "DATE",
        "nav": "DOUBLE",
        "cumulative_nav": "DOUBLE",
        "announced": "DATE",
    },
    # A value between `start` and `end`, times `factor`, compares with the symbol's others. On a day that no
    # row covers, the factor is unknown. An index has one row, with the factor 1.
    "factors": {"symbol": "VARCHAR", "start": "DATE", "end": "DATE", "factor": "DOUBLE"},
    "events": {"symbol": "VARCHAR", "date": "DATE", "ratio": "DOUBLE", "cash": "DOUBLE", "split": "DOUBLE"},
    "gaps": {"symbol": "VARCHAR", "start": "DATE", "end": "DATE", "reason": "VARCHAR"},
    "calendar": {"market": "VARCHAR", "date": "DATE"},
    "instruments": {
        "symbol": "VARCHAR",
        "market": "VARCHAR",
        "type": "VARCHAR",
        "name": "VARCHAR",
        "currency": "VARCHAR",
        "listed": "DATE",
        "delisted": "DATE",
        "status": "VARCHAR",
        "reason": "VARCHAR",
        "source": "VARCHAR",
        "verdict": "VARCHAR",
    },
    # What the sources that did not serve gave. A NAV is a `close`.
    "witnesses": {
        "symbol": "VARCHAR",
        "source": "VARCHAR",
        "date": "DATE",
        "close": "DOUBLE",
        "open": "DOUBLE",
        "high": "DOUBLE",
        "low": "DOUBLE",
        "volume": "BIGINT",
        "amount": "DOUBLE",
        "cumulative_nav": "DOUBLE",
        "announced": "DATE",
    },
    # All else that the sources said, as JSON. `source` is the one whose values are in `bars` or `navs`.
    "readings": {"symbol": "VARCHAR", "source": "VARCHAR", "reading": "VARCHAR"},
}

# These are present only where they were asked for.
OPTIONAL_TABLES: dict[str, dict[str, str]] = {
    # The version that is public on a day is the highest whose `announced` is not after it. One that the
    # vendor gives no date of its own has a null there and a version below 1: it is never public.
    "fundamentals": {
        "symbol": "VARCHAR",
        "statement": "VARCHAR",
        "period": "DATE",
        "announced": "DATE",
        "version": "INTEGER",
        "source": "VARCHAR",
        "field": "VARCHAR",
        "value": "DOUBLE",
        "text": "VARCHAR",
    },
    # Each row is one cell. `dataset` is the name with its arguments, and `cell` is JSON to keep its type.
    "datasets": {"dataset": "VARCHAR", "row": "INTEGER", "field": "VARCHAR", "cell": "VARCHAR"},
}
ALL_TABLES = TABLES | OPTIONAL_TABLES
