"""From a code as people spell it to one instrument, settled before any vendor is asked."""

import re
import unicodedata

from ..contracts.errors import RequestError, quoted
from ..contracts.instrument import Basis, Instrument, InstrumentType, Market

# The exchanges' code ranges. "etf" stands for every fund that trades on an exchange, LOFs and REITs too.
_CN_RANGES: tuple[tuple[str, InstrumentType, str], ...] = (
    ("SH", "stock", r"60[0135]\d{3}|68[89]\d{3}|900\d{3}"),
    ("SH", "index", r"000\d{3}"),
    ("SH", "etf", r"5\d{5}"),
    ("SZ", "stock", r"00[0-4]\d{3}|30\d{4}|20[01]\d{3}"),
    ("SZ", "index", r"399\d{3}|98\d{4}"),
    ("SZ", "etf", r"1[568]\d{4}"),
    ("BJ", "stock", r"920\d{3}|(43|83|87|88)\d{4}"),
    ("BJ", "index", r"899\d{3}"),
    ("CSI", "index", r"9[35]\d{4}|[HN]\d{5}"),
)
_EXCHANGES = {
    **dict.fromkeys(("SH", "SS", "XSHG", "SSE", "SHSE"), "SH"),
    **dict.fromkeys(("SZ", "XSHE", "SZSE"), "SZ"),
    **dict.fromkeys(("BJ", "BSE", "XBEI", "BJSE"), "BJ"),
    **dict.fromkeys(("HK", "XHKG", "HKEX"), "HK"),
    **dict.fromkeys(("US", "O", "OQ", "N", "AM", "XNYS", "XNAS", "NYSE", "NASDAQ"), "US"),
    "CSI": "CSI",
    "OF": "OF",
}
_MARKETS: dict[str, Market] = {"HK": "HK", "US": "US"}
_HK_INDICES = {
    "HSI": "HSI",
    "HSCE": "HSCEI",
    "HSCEI": "HSCEI",
    "HSTECH": "HSTECH",
    "HSCC": "HSCCI",
    "HSCCI": "HSCCI",
}
_US_INDEX_SYNONYMS = {"SPX": "GSPC", "INX": "GSPC", "DJIA": "DJI", "COMP": "IXIC"}
_TAKEN_AS = " was taken as the name of "
_EXAMPLES = "Write it like 600519.SH, 000001.SZ, 920748.BJ, 00700.HK, AAPL, ^GSPC or, for a NAV, 161725.OF."


def resolve(
    given: str, basis: Basis, market: Market | None = None, type: InstrumentType | None = None
) -> Instrument:
    code, exchange = _split(given)
    if basis == "unit_nav":
        return _fund(given, code, exchange, market, type)
    if exchange == "OF":
        raise RequestError(
            f"{code}.OF names a fund's NAV, which is not a market price. Ask for its NAV history instead, "
            "or drop '.OF' for the price of a fund that trades on an exchange."
        )
    found = _traded(code, exchange, market, type)
    if not found:
        hint = " For an off-exchange fund, ask for NAV history." if re.fullmatch(r"\d{6}", code) else ""
        raise RequestError(f"{quoted(given)} is not a code of a CN, HK or US exchange. {_EXAMPLES}{hint}")
    wanted = "etf" if type == "fund" else type
    matching = [i for i in found if market in (None, i.market) and wanted in (None, i.type)]
    if len(matching) == 1:
        return matching[0]
    candidates = " or ".join(f"{i.symbol} ({i.market} {i.type})" for i in matching or found)
    if matching:
        raise RequestError(f"{quoted(given)} could be {candidates}. Give one of these symbols, or the type.")
    asked = " ".join(filter(None, (market, type)))
    hint = " For an off-exchange fund, ask for NAV history." if type == "fund" else ""
    raise RequestError(
        f"{quoted(given)} is {candidates}, not '{asked}'. Correct the code, market or type.{hint}"
    )


def basis_of(given: str, type: InstrumentType | None = None) -> Basis:
    """For a request that names no basis: an off-exchange fund means its NAV, and all else a price."""
    code, exchange = _split(given)
    off_exchange = type == "fund" and exchange is None and re.fullmatch(r"\d{6}", code) is not None
    return "unit_nav" if exchange == "OF" or off_exchange else "market_price"


def is_name(given: str) -> bool:
    """Whether it is words. A mistyped code is not, so that it is refused as a code and at once."""
    typed = _typed(given)
    if not typed.isascii():
        return any(letter.isalpha() and not letter.isascii() for letter in typed)
    code, exchange = _split(given)
    words = re.fullmatch(r"(?=.*[A-Z&]{2})[A-Z\d&' -]+", code)
    return bool(words) and exchange is None and not _traded(code, None, None, None)


def taken_as(given: str, found: Instrument) -> str:
    """The warning on an answer that was reached through a name."""
    ticker = f" For a US ticker, write {given.upper()}." if re.fullmatch(r"[a-z]{1,5}", given) else ""
    hint = ticker if found.market == "CN" else ""
    return f"{quoted(given)}{_TAKEN_AS}{found.symbol} ({found.name}).{hint}"


def is_taken_as(warning: str) -> bool:
    return _TAKEN_AS in warning


def _typed(given: str) -> str:
    return unicodedata.normalize("NFKC", given).replace("。", ".").strip().strip("\ufeff\u200b")


def _split(given: str) -> tuple[str, str | None]:
    typed = _typed(given)
    if not typed.isascii():
        raise RequestError(f"{quoted(given)} is not a code. {_EXAMPLES}")
    # Only this exact case is a prefix: USB and usb are a ticker.
    text = re.sub(r"^us(?=[A-Z])", "US.", typed).upper()
    head, _, tail = text.rpartition(".")
    if head and tail in _EXCHANGES and head != "US":
        return re.sub(r"^US\.", "", head), _EXCHANGES[tail]
    if (match := re.fullmatch(r"([A-Z]{2,4})[.: ]?(\d+)", text)) and match[1] in _EXCHANGES:
        return match[2], _EXCHANGES[match[1]]
    if match := re.fullmatch(r"(US|HK|NYSE|NASDAQ)[.:](.+)", text):
        return match[2], _EXCHANGES[match[1]]
    return text, None


def _traded(
    code: str, exchange: str | None, market: Market | None, type: InstrumentType | None
) -> list[Instrument]:
    if re.fullmatch(r"[\dHN]\d{5}", code):
        if exchange == "CSI" and code.startswith("000"):
            exchange = "SH"
        return [
            Instrument(symbol=f"{code}.{venue}", market="CN", type=kind, currency=_cn_currency(code, venue))
            for venue, kind, pattern in _CN_RANGES
            if exchange in (None, venue) and re.fullmatch(pattern, code)
        ]
    # Outside the mainland a code does not tell a stock from an ETF; the vendor's word settles it later.
    security: InstrumentType = "etf" if type in ("etf", "fund") else "stock"
    if re.fullmatch(r"\d{1,5}", code) and int(code) and exchange in (None, "HK"):
        # No currency: Hong Kong also has counters in yuan and US dollars.
        return [Instrument(symbol=f"{code:0>5}.HK", market="HK", type=security)]
    name = code.lstrip("^.")
    is_index = name != code or type == "index"
    place = _MARKETS.get(exchange or "", market)
    bare = place is None and type is None  # HSI.US still names a US ticker
    if name in _HK_INDICES and exchange in (None, "HK") and (place == "HK" or is_index or bare):
        return [Instrument(symbol=f"{_HK_INDICES[name]}.HK", market="HK", type="index", currency="HKD")]
    if exchange not in (None, "US"):
        return []
    if is_index and re.fullmatch(r"[A-Z][A-Z\d]{1,9}", name):
        symbol = f"^{_US_INDEX_SYNONYMS.get(name, name)}.US"
        return [Instrument(symbol=symbol, market="US", type="index", currency="USD")]
    if match := re.fullmatch(r"([A-Z]{1,6})(?:[-./]([ABC])|-(P[A-Z]?|[A-Z]|W[ST]|UN|RT))?", code):
        ticker = ".".join(filter(None, match.groups()))
        return [Instrument(symbol=f"{ticker}.US", market="US", type=security, currency="USD")]
    if exchange == "US" and re.fullmatch(r"[A-Z]{1,6}\.[A-Z]{1,2}", code):
        return [Instrument(symbol=f"{code}.US", market="US", type=security, currency="USD")]
    return []


def _cn_currency(code: str, exchange: str) -> str | None:
    if exchange == "CSI":
        return None  # CSI also computes indices in other currencies
    return "USD" if code.startswith("900") else "HKD" if code.startswith("20") else "CNY"


def _fund(
    given: str, code: str, exchange: str | None, market: Market | None, type: InstrumentType | None
) -> Instrument:
    if market not in (None, "CN") or not re.fullmatch(r"\d{6}", code):
        raise RequestError(
            f"NAV history is for mainland funds, whose codes have six digits, as in 161725.OF; "
            f"{quoted(given)} is not one. For anything that trades on an exchange, ask for price history."
        )
    listed_fund = any(i.type == "etf" for i in _traded(code, exchange, None, None))
    # 000001.SZ is a bank; the fund 000001 has nothing to do with it.
    if type in ("stock", "index") or (exchange not in (None, "OF") and not listed_fund):
        raise RequestError(
            f"{quoted(given)} does not name a fund here, and only funds have a NAV. Ask for price history, "
            f"or for {code}.OF if you mean the fund with that code."
        )
    return Instrument(symbol=f"{code}.OF", market="CN", type="fund")
