"""Lists the known total-return versions and currencies of indices, since no rule gives them."""

_CSI = {
    "000015.SH": "H00015",
    "000016.SH": "H00016",
    "000300.SH": "H00300",
    "399300.SZ": "H00300",
    "000510.SH": "000510CNY010",
    "000688.SH": "000688CNY01",
    "000852.SH": "H00852",
    "000905.SH": "H00905",
    "399905.SZ": "H00905",
    "000906.SH": "H00906",
    "000918.SH": "H00918",
    "000919.SH": "H00919",
    "000922.SH": "H00922",
    "000985.SH": "H00985",
    "399997.SZ": "H20539",
    "930955.CSI": "H20955",
    "H30184.CSI": "H20184",
    "H30269.CSI": "H20269",
}
_PAIRS = {
    **{price: f"{total}.CSI" for price, total in _CSI.items()},
    "399006.SZ": "399606.SZ",
    "^GSPC.US": "^SP500TR.US",
}
_CURRENCIES = {
    **{symbol: "CNY" for pair in _PAIRS.items() for symbol in pair if symbol.endswith(".CSI")},
    # An index of B shares is in the currency in which they trade.
    "000003.SH": "USD",
    "399003.SZ": "HKD",
    "399108.SZ": "HKD",
}


def total_return_index(symbol: str) -> str | None:
    """Return the symbol of the index that is this one with dividends reinvested, if it is known.

    >>> total_return_index("000300.SH")
    'H00300.CSI'
    """
    return _PAIRS.get(symbol)


def index_currency(symbol: str) -> str | None:
    """Return the currency of an index whose code does not tell it, if it is known."""
    return _CURRENCIES.get(symbol)


def is_total_return_index(symbol: str) -> bool:
    return symbol in _PAIRS.values()
