"""Tencent's suggestions as you type, as others quote them. The order of the hints is made up."""

import json

from ..faults import kept
from ..http_stand_in import HTML, Request, Response
from ..market import STOCKS
from ..names_abroad import HONG_KONG_NAMES, US_NAMES, WARRANT

SUGGESTION_PATH = "/s3/"
_MOST = 10


def suggestions(request: Request) -> Response:
    """Warrants come first and can fill the reply. Names come in small letters, without their hyphens."""
    words, market = request.query.get("q", "").lower(), request.query.get("t", "all")
    hong_kong = sorted(HONG_KONG_NAMES, key=lambda one: one.category != WARRANT)
    known = [
        *((symbol[7:].lower(), symbol[:6], name, "", "GP-A") for symbol, name, _ in STOCKS),
        *(
            ("hk", one.code, one.simplified, one.english, "QZ" if one.category == WARRANT else "GP")
            for one in hong_kong
        ),
        *(
            ("us", f"{one.ticker.lower()}.{one.venue}", one.chinese, one.name, "GP")
            for one in US_NAMES
            if one.chinese
        ),
    ]
    hints = [
        f"{place}~{code}~{name.lower().replace('-', '')}~*~{kind}"
        for place, code, name, english, kind in known
        if words and market in ("all", place) and words in f"{code} {name} {english}".lower()
    ]
    if market == "hk":  # within one market, the stocks are quoted first
        hints.sort(key=lambda hint: hint.endswith("QZ"))
    text = "^".join(kept(hints[:_MOST], request.faults)) or "N"
    return Response(f"v_hint={json.dumps(text)};".encode(), HTML)
