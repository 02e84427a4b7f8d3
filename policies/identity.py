"""Resolves a code, as people spell it, to one instrument before any vendor is asked."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from ..contracts.errors import RequestError, quoted
from ..contracts.instrument import MARKETS, Basis, Instrument, InstrumentType, Market
from .counters import certain_currency
from .renumbered import NEW_SYMBOLS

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
    # Variants of an index, such as its total return, are H00300, 921446 or 932422CNY010.
    ("CSI", "index", r"9[35]\d{4}|92[1-9]\d{3}|[HN]\d{5}|[\dHN]\d{5}[A-Z]{3}\d{2,3}"),
)
# The exchanges also list these, which are not served. The first match wins.
_OTHER_RANGES = (
    ("SH", "a convertible bond", r"11[0138]\d{3}"),
    ("SH", "an exchangeable bond", r"132\d{3}"),
    ("SH", "a bond repo", r"20[1-7]\d{3}"),
    ("SH", "a government bond", r"0(09|1[089]|20)\d{3}"),
    ("SH", "a bond", r"(1\d|2[3-7])\d{4}"),
    ("SH", "a preferred share", r"3[36]0\d{3}"),
    ("SH", "a code for subscriptions or other orders", r"7\d{5}"),
    ("SH", "an option", r"100\d{5}"),
    ("SZ", "a convertible bond", r"12[35-9]\d{3}"),
    ("SZ", "an exchangeable bond", r"120\d{3}"),
    ("SZ", "a bond repo", r"131[89]\d\d"),
    ("SZ", "a preferred share", r"140\d{3}"),
    ("SZ", "a bond", r"(1[0-49]|52)\d{4}"),
    ("SZ", "a code for subscriptions or other orders", r"[03][78]\d{4}"),
    ("SZ", "an option", r"900\d{5}"),
    ("BJ", "a convertible bond", r"810\d{3}"),
    ("BJ", "a bond or preferred share", r"82\d{4}"),
)
# These are known without their exchange. The other ranges overlap each other, or those of funds.
_BARE_OTHERS = {"SH": r"(11[0138]|132|204)\d{3}|100\d{5}", "SZ": r"12[378]\d{3}|1318\d\d|900\d{5}"}
# Funds are numbered apart from the exchanges, and use nearly every range but these.
_NEVER_A_FUND = re.compile(r"(60\d|30\d|68[89]|11[13]|12[37]|13[12]|204)\d{3}(?<!688888)")
_EXCHANGES = {
    **dict.fromkeys(("SH", "SS", "XSHG", "SSE", "SHSE"), "SH"),
    **dict.fromkeys(("SZ", "XSHE", "SZSE"), "SZ"),
    **dict.fromkeys(("BJ", "BSE", "XBEI", "BJSE"), "BJ"),
    **dict.fromkeys(("HK", "XHKG", "HKEX"), "HK"),
    **dict.fromkeys(("US", "O", "OQ", "N", "AM", "XNYS", "XNAS", "NYSE", "NASDAQ"), "US"),
    "CSI": "CSI",
    "OF": "OF",
}
_MARKET_OF_EXCHANGE: dict[str, Market] = {"HK": "HK", "US": "US"}
_HK_INDICES = frozenset(("HSI", "HSCE", "HSCEI", "HSTECH", "HSCC", "HSCCI"))
_HK_INDEX_SYNONYMS = {"HSCE": "HSCEI", "HSCC": "HSCCI"}
_US_INDEX_SYNONYMS = {"SPX": "GSPC", "INX": "GSPC", "DJIA": "DJI", "COMP": "IXIC"}
# No US security has one of these tickers. COMP and DJIA, by contrast, are a stock and an ETF.
_US_INDICES = frozenset(("SPX", "GSPC", "INX", "DJI", "IXIC", "NDX", "RUT", "VIX"))
_TYPE_WORDS = {"stock": "the stock", "index": "the index", "etf": "the exchange price of"}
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
        if elsewhere := _listed_elsewhere(code, exchange):
            raise RequestError(f"{quoted(given)} is not a code of that exchange. Did you mean {elsewhere}?")
        hint = " For an off-exchange fund, ask for NAV history." if may_be_fund(code) else ""
        raise RequestError(f"{quoted(given)} is not a code of a CN, HK or US exchange. {_EXAMPLES}{hint}")
    wanted = "etf" if type == "fund" else type
    matching = [one for one in found if market in (None, one.market) and wanted in (None, one.type)]
    if len(matching) == 1:
        return matching[0]
    candidates = " or ".join(
        f"{one.symbol} ({what_else(one) or f'{one.market} {one.type}'})" for one in matching or found
    )
    if matching:
        raise RequestError(f"{quoted(given)} could be {candidates}. Give one of these symbols, or the type.")
    asked = " ".join(filter(None, (market, type)))
    hint = " For an off-exchange fund, ask for NAV history." if type == "fund" else ""
    raise RequestError(
        f"{quoted(given)} is {candidates}, not '{asked}'. Correct the code, market or type.{hint}"
    )


def basis_of(given: str, type: InstrumentType | None = None) -> Basis:
    """Return the basis that a typed code implies: the NAV of an off-exchange fund, and else a price."""
    code, exchange = _split(given)
    off_exchange = type == "fund" and exchange is None and re.fullmatch(r"\d{6}", code) is not None
    return "unit_nav" if exchange == "OF" or off_exchange else "market_price"


def benchmark_type(code: str) -> InstrumentType | None:
    """Return the type that a benchmark implies: bare digits mean an index if they can."""
    return "index" if code.strip().isdecimal() else None


def is_name(given: str) -> bool:
    """Tell whether this is a name. A mistyped code is not, so that it is refused at once as a code."""
    typed = _typed(given)
    if not typed.isascii():
        return any(letter.isalpha() and not letter.isascii() for letter in typed)
    code, exchange = _split(given)
    if _traded(code, exchange, None, None):
        return False
    if exchange:  # CSI 300 and SSE 50 only look like an exchange and a code
        return re.fullmatch(r"(CSI|SSE|SZSE|BSE) ?\d{2,4}", typed.upper()) is not None
    is_words = re.fullmatch(
        r"(?=.*[A-Z]{3})(?=.*[ ,(])(?!\d{5})[A-Z\d&'!+%$/().,: -]+", code
    )  # as in Apple Inc.
    return bool(is_words or re.fullmatch(r"(?=.*[A-Z&]{2})[A-Z\d&' -]+(\.COM(-S)?|\.AI)?|3M", code))


def is_hk_name(given: str, market: Market | None) -> bool:
    """Tell whether letters that could be a US ticker are a HK short name, such as BABA-W."""
    typed = _typed(given).upper()
    if market == "HK":
        return re.fullmatch(r"[A-Z]+(-[A-Z])?", typed) is not None and typed not in _HK_INDICES
    return market is None and re.fullmatch(r"[A-Z]{4,}-[WSR]|[A-Z]{5,}-[BUP]", typed) is not None


def is_index_ticker(given: str) -> bool:
    """Return whether these letters always mean a US index, although they look like a ticker."""
    return _typed(given).upper() in _US_INDICES


def may_be_fund(given: str) -> bool:
    """Return whether this is six bare digits that a fund could have as its code."""
    code = _typed(given)
    return re.fullmatch(r"[0-9]{6}", code) is not None and not _NEVER_A_FUND.fullmatch(code)


def is_traded(given: str) -> bool:
    """Return whether these six bare digits lie in a range of stocks, indices or listed funds."""
    code = _typed(given)
    # Shanghai only takes orders for the funds that begin with 519.
    return not code.startswith("519") and any(one.type != "other" for one in _traded(code, None, None, None))


def listing_of_fund(code: str) -> Instrument | None:
    """Return the instrument under which a fund would trade, if its code is in an exchange's range."""
    with suppress(RequestError):
        if is_traded(code):
            return resolve(code, "market_price", None, "etf")
    return None


def what_else(instrument: Instrument) -> str | None:
    """Return what an instrument of the type `other` is, as in "a convertible bond"."""
    return _other_kind(instrument.code, instrument.exchange) if instrument.type == "other" else None


def not_served(instrument: Instrument) -> str:
    """Return the reason why there is no answer for an instrument of the type `other`."""
    return (
        f"{instrument.symbol} is {what_else(instrument)}, by the range of its code. "
        "Crossquote has prices of stocks, indices and funds only."
    )


def renumbering(old: str) -> str:
    """Return a sentence that gives the new symbol of a Beijing stock."""
    return f"{old} has been {NEW_SYMBOLS[old]} since the Beijing exchange changed its codes in 2025."


def taken_as(given: str, found: Instrument) -> str:
    """Return the warning for an answer whose instrument is not what was typed, read as a code."""
    if found.type == "other":
        return not_served(found)
    if (digits := re.search(r"\d{6}", _typed(given))) and NEW_SYMBOLS.get(f"{digits[0]}.BJ") == found.symbol:
        return f"{renumbering(f'{digits[0]}.BJ')} The answer is for {found.symbol}."
    ticker = f" For a US ticker, write {given.upper()}." if re.fullmatch(r"[a-z]{1,5}", given) else ""
    hint = ticker if found.market == "CN" else ""
    return f"{quoted(given)} was taken as the name of {found.symbol} ({found.name}).{hint}"


def other_reading(given: str, found: Instrument, *, with_funds: bool) -> str | None:
    """Return a warning if bare digits could mean something else, or a fund's NAV if `with_funds`."""
    code = _typed(given)
    if with_funds and may_be_fund(code) and found.type != "other":
        if found.type == "fund":
            return f"{quoted(given)} was taken as the fund {found.symbol}."
        return (
            f"{quoted(given)} was taken as {_TYPE_WORDS[found.type]} {found.symbol}. "
            f"For the NAV of a fund with that code, write {code}.OF."
        )
    if re.fullmatch(r"[1-9][0-9]{0,2}|[1-3][0-9]{3}", code):
        return (
            f"{quoted(given)} was taken as {found.symbol}. "
            f"If it is a mainland code that has lost its zeros, write {code:0>6}.SZ or {code:0>6}.SH."
        )
    return None


def _typed(given: str) -> str:
    return (
        unicodedata.normalize("NFKC", given)
        .replace("。", ".")
        .replace("’", "'")
        .strip()
        .strip("\ufeff\u200b")
    )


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


@lru_cache(maxsize=1024)  # each read asks three times
def _traded(
    code: str, exchange: str | None, market: Market | None, type: InstrumentType | None
) -> Sequence[Instrument]:
    if re.fullmatch(r"[\dHN]\d{5}(\d\d|[A-Z]{3}\d{2,3})?", code):
        if exchange == "CSI" and re.fullmatch(r"000\d{3}|399\d{3}", code):
            exchange = "SH" if code.startswith("000") else "SZ"
        return [
            Instrument(symbol=f"{code}.{venue}", market="CN", type=kind, currency=_cn_currency(code, venue))
            for venue, kind, pattern in _CN_RANGES
            if exchange in (None, venue) and re.fullmatch(pattern, code)
        ] or _others(code, exchange)
    # Outside the mainland a code does not tell a stock from an ETF; the vendor's word settles it later.
    security: InstrumentType = "etf" if type in ("etf", "fund") else "stock"
    if re.fullmatch(r"\d{1,5}", code) and int(code) and exchange in (None, "HK"):
        return [_abroad(f"{code:0>5}", "HK", security)]
    name = code.lstrip("^.")
    is_index = name != code or type == "index"
    place = _MARKET_OF_EXCHANGE.get(exchange or "", market)
    bare = place is None and type is None  # HSI.US still names a US ticker
    if name in _HK_INDICES and exchange in (None, "HK") and (place == "HK" or is_index or bare):
        return [_abroad(_HK_INDEX_SYNONYMS.get(name, name), "HK", "index")]
    if exchange not in (None, "US"):
        return []
    is_index = is_index or (name in _US_INDICES and exchange is None and type is None)
    if is_index and re.fullmatch(r"[A-Z][A-Z\d]{1,9}", name):
        return [_abroad(f"^{_US_INDEX_SYNONYMS.get(name, name)}", "US", "index")]
    if match := re.fullmatch(r"([A-Z]{1,6})(?:[-./]([ABC])|-(P[A-Z]?|[A-Z]|W[ST]|UN|RT))?", code):
        return [_abroad(".".join(filter(None, match.groups())), "US", security)]
    if exchange == "US" and re.fullmatch(r"[A-Z]{1,6}\.[A-Z]{1,2}", code):
        return [_abroad(code, "US", security)]
    return []


def _abroad(code: str, market: Market, type: InstrumentType) -> Instrument:
    facts = MARKETS[market]
    is_open = facts.counter_currencies and type != "index"
    currency = certain_currency(f"{code}.{market}") if is_open else facts.currency
    return Instrument(symbol=f"{code}.{market}", market=market, type=type, currency=currency)


def _others(code: str, exchange: str | None) -> list[Instrument]:
    venue = exchange or next((one for one, known in _BARE_OTHERS.items() if re.fullmatch(known, code)), "")
    # 159915.SH lies in a range of bonds, but is far more likely the ETF under the wrong exchange.
    if not _other_kind(code, venue) or _listed_elsewhere(code, venue):
        return []
    return [Instrument(symbol=f"{code}.{venue}", market="CN", type="other", currency="CNY")]


def _other_kind(code: str, exchange: str) -> str | None:
    kinds = (kind for venue, kind, known in _OTHER_RANGES if venue == exchange and re.fullmatch(known, code))
    return next(kinds, None)


def _listed_elsewhere(code: str, exchange: str | None) -> str:
    if exchange not in ("SH", "SZ", "BJ", "CSI"):
        return ""
    venues = (venue for venue, _, pattern in _CN_RANGES if re.fullmatch(pattern, code))
    return " or ".join(f"{code}.{venue}" for venue in venues)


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
    listed_fund = any(one.type == "etf" for one in _traded(code, exchange, None, None))
    # 000001.SZ is a bank; the fund 000001 has nothing to do with it.
    if type in ("stock", "index") or (exchange not in (None, "OF") and not listed_fund):
        raise RequestError(
            f"{quoted(given)} does not name a fund here, and only funds have a NAV. Ask for price history, "
            f"or for {code}.OF if you mean the fund with that code."
        )
    return Instrument(symbol=f"{code}.OF", market="CN", type="fund")
