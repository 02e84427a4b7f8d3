"""Reads Wind's K-line tables, and the errors that it sends as successes."""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ..bridges.mcp_client import ToolReply
from ..bridges.secrets import Secrets
from ..contracts.instrument import seconds_to_midnight
from ..contracts.outcomes import Outcome, VendorFailure, invalid
from .daily import no_rows
from .parsing import Day, ListOf, Number, Shape, parse

KEY = "WIND_API_KEY"
_BUSY_PAUSE = 5.0
_NO_CREDIT_PAUSE = 3600.0

_Cell = Annotated[Number | None, BeforeValidator(lambda cell: None if cell in ("", "INVALID") else cell)]


class UnknownCode(VendorFailure):
    def __init__(self) -> None:
        super().__init__(Outcome.EMPTY, "does not know this code")


class Row(Shape):
    day: Day
    zone: str | None
    close: _Cell = Field(alias="MATCH")
    open: _Cell = Field(None, alias="OPEN")
    high: _Cell = Field(None, alias="HIGH")
    low: _Cell = Field(None, alias="LOW")
    volume: _Cell = Field(None, alias="VOLUME")
    amount: _Cell = Field(None, alias="TURNOVER")
    average: _Cell = Field(None, alias="AVPRICE")


class _Column(Shape):
    name: str


class _Table(Shape):
    columns: ListOf[_Column]
    rows: ListOf[ListOf[Any]]
    windcode: str | None = None
    unit: dict[str, Any] | None = None


@dataclass(frozen=True)
class KLine:
    columns: list[str]
    rows: list[Row]
    windcode: str | None
    units: dict[str, Any]


def read_kline(reply: ToolReply, now: datetime, secrets: Secrets) -> KLine:
    try:
        body = json.loads(reply.text)
    except (ValueError, RecursionError):
        body = None
    complaint = _complaint(reply.raw) or _complaint(body)
    if complaint or reply.is_error or not isinstance(body, dict):
        said = secrets.scrub(complaint or reply.text)
        if failure := _known_failure(said, now):
            raise failure
        if complaint or reply.is_error:
            raise VendorFailure(Outcome.VENDOR_ERROR, said or "an error without a message")
        raise invalid(f"unexpected reply: {said}")
    table = parse(_Table, body.get("data"))
    names = [column.name for column in table.columns]
    if len(set(names)) < len(names) or any(len(cells) != len(names) for cells in table.rows):
        raise invalid("its rows do not match its columns")
    rows = [_row(dict(zip(names, cells, strict=True))) for cells in table.rows]
    # The keys read like "VOLUME 单位：".
    units = {name.partition(" ")[0]: unit for name, unit in (table.unit or {}).items()}
    return KLine(names, rows, table.windcode and secrets.scrub(table.windcode), units)


def _row(cells: dict[str, Any]) -> Row:
    # The date is the exchange's own: converting the time stamp would move it.
    stamp = str(cells.get("TIME"))
    zone = re.search(r"[+-]\d\d:\d\d$", stamp)
    return parse(Row, cells | {"day": stamp[:10], "zone": zone and zone[0]})


def _complaint(body: object) -> str | None:
    if not isinstance(body, dict):
        return None
    if body.get("mcp_tool_error_code") not in (None, 0, "0"):
        return f"{body['mcp_tool_error_code']}: {body.get('mcp_tool_error_msg')}"
    if error := body.get("error"):
        return f"{error.get('code')}: {error.get('message')}" if isinstance(error, dict) else str(error)
    data = body.get("data")
    if isinstance(data, dict) and not re.fullmatch(r"None|0|2\d\d", str(data.get("code"))):
        return f"{data['code']}: {data.get('message')}"
    return None


def _known_failure(said: str, now: datetime) -> VendorFailure | None:
    def refused(detail: str, seconds: float) -> VendorFailure:
        return VendorFailure(Outcome.RATE_LIMITED, detail, pause_for=seconds)

    if re.search("认证失败|密钥无效", said):
        return VendorFailure(Outcome.AUTH_FAILED, f"refused the key; check {KEY}")
    if "单日请求次数超限" in said:
        return refused("the account's calls for today are used up", seconds_to_midnight("CN", now))
    if "并发请求数量超限" in said:
        return refused("the account has too many calls under way", _BUSY_PAUSE)
    if re.search("余额不足|请先充值", said):
        return refused("the account has no credit; top it up at aifinmarket.wind.com.cn", _NO_CREDIT_PAUSE)
    if re.search("未识别到有效的金融标的|MARKET_TARGET_NOT_FOUND", said):
        return UnknownCode()
    if "没找到数据" in said or said.startswith("1003:"):
        return no_rows()
    return None
