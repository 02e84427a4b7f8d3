"""Reads a company's name as people write it: in either script, and without its marks or legal form."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache

# Hong Kong marks weighted votes with W, a secondary listing with S, and young companies with B or P.
_MARK = re.compile(r" ?[-–—] ?(?:S?W?B|S?W|SS?|P|DRS|NEW)$", re.IGNORECASE)
_COUNTER_MARK = re.compile(r"(?:-|(?<=[^\x00-\x7f]))S?W?[RU]$", re.IGNORECASE)  # in yuan, or in US dollars
_CLASS = re.compile(r" Class [A-Z]$")
_LEGAL_FORM = re.compile(
    r"(?:[ ,]+(?:(?:& |and )?(?:co|company)|inc|incorporated|corp|corporation|ltd|limited|p\.?l\.?c|l\.?p|llc"
    r"|n\.?v|s\.?a|s\.?e|ag|a/s|asa|s\.?p\.?a|s\.a\.b\. de c\.v)\.?| ?\([a-z .]+\)|(?:股份)?有限公司)$",
    re.IGNORECASE,
)
# People leave these out, and they tell no two companies apart as "Health" or "Financial" would.
_FILLER = re.compile(
    r"(?:[ ,]+(?:holdings?|hldgs?|hold|group|grp?|gp|companies|international|int'?l|global|worldwide|brands"
    r"|technolog(?:y|ies)|tech|systems|platforms|communications|motors?|enterprises|industries|ind"
    r"|pharmaceuticals?|laboratories|wholesale)\.?|\.com|集团|控股|股份|公司)$",
    re.IGNORECASE,
)
_RARE_LETTERS = "岹碁"  # of built-in names, which every ticker is checked against, so they load no dictionary
_SYLLABLES = re.compile(r"(?>(?:[zcs]h|[b-df-hj-np-tw-z])?[aeiouv]|ng?|r)+")


def simplified(text: str) -> str:
    """Return the text in simplified characters. Each is converted alone, so that a part matches the whole."""
    try:
        text.encode("gb2312")  # which has only simplified ones, so most names need no dictionary
    except UnicodeEncodeError:
        return "".join(map(_simplified_letter, text))
    return text


@lru_cache(maxsize=8192)
def _simplified_letter(letter: str) -> str:
    is_simplified = letter.encode("gb2312", "ignore") or letter in _RARE_LETTERS or not letter.isalpha()
    return letter if is_simplified else _converter()(letter)


@cache
def _converter() -> Callable[[str], str]:
    from opencc import OpenCC  # slow to load

    return OpenCC("hk2s").convert


def plain_name(name: str) -> str:
    """Return the name without marks such as -SW, a leading "The", and legal forms such as ", Inc."."""
    plain = _MARK.sub("", simplified(" ".join(unicodedata.normalize("NFKC", name).split())))
    while (shorter := _LEGAL_FORM.sub("", plain)) != plain and shorter:
        plain = shorter
    return re.sub(r"(?i)^the ", "", plain)


def whole_name(listed: str) -> str:
    """Return the plain name of the company behind a listed name, which may end in the class of the share."""
    return plain_name(_CLASS.sub("", listed))


def short_names(listed: str) -> list[str]:
    """Return what else a stock is called: Ford Motor Company is Ford Motor and Ford."""
    names = [whole_name(listed)]
    share_class = _CLASS.search(listed)
    while len(shorter := plain_name(_FILLER.sub("", names[-1]))) > 1 and shorter != names[-1]:
        names.append(shorter)
    return [*names, *([names[0] + share_class[0]] if share_class else [])]


def has_hk_mark(name: str) -> bool:
    """Tell whether the name ends in a mark that only a Hong Kong listing has."""
    return _MARK.search(unicodedata.normalize("NFKC", name).strip()) is not None or names_a_counter(name)


def names_a_counter(name: str) -> bool:
    """Tell whether the name ends in the mark of a counter in yuan or US dollars, as TENCENT-R does."""
    return _COUNTER_MARK.search(unicodedata.normalize("NFKC", name).strip()) is not None


def is_chinese(text: str) -> bool:
    return any(letter >= "\u2e80" and letter.isalpha() for letter in unicodedata.normalize("NFKC", text))


def is_english(text: str) -> bool:
    """Tell whether this is written as an English name is, and cannot be pinyin, initials or a product."""
    typed = unicodedata.normalize("NFKC", text).strip()
    if is_chinese(typed) or re.search(r"[0-9]", typed) or (typed.isalpha() and typed.islower()):
        return False
    return not _SYLLABLES.fullmatch(re.sub(r"[^a-z]", "", typed.lower()))
