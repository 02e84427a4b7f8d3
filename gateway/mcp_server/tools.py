"""An operation as an MCP tool. Its schema comes from its request, and its result from its type of answer."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from math import ceil
from typing import Any, NamedTuple

from mcp_types import Tool, ToolAnnotations

from ...contracts.answer import Answer, Preview
from ...contracts.arguments import Argument, is_blank
from ...contracts.comparison import Comparison
from ...contracts.errors import CrossquoteError, RequestError
from ...contracts.fund_answer import FundAnswer
from .. import operations
from ..display import summary
from ..operations.operation import Context, Operation
from ..routing.activity import Activity
from ..storage.linked_tables import Caveats
from .comparison import comparison_for_model
from .fund import fund_for_model
from .paging import Presentation
from .resources import CHART_URI
from .text import compact, facts_and_rows

_LISTED_BESIDE_A_LINK = 10
_TYPES = {int: "integer", bool: "boolean"}


class ToolResult(NamedTuple):
    text: str
    structured: Mapping[str, Any] | None = None
    is_error: bool = False
    link: str | None = None
    chart: dict[str, Any] | None = None
    retry_after: int | None = None  # in seconds


def definition(name: str, description: str, arguments: Iterable[Argument], hints: Mapping[str, str]) -> Tool:
    """Define a tool. Its schema is flat, since some hosts reject `$ref`, `anyOf` and `const`."""
    properties, required = {}, []
    for argument in arguments:
        schema: dict[str, Any] = {"type": _TYPES.get(argument.kind, "string"), **argument.limits}
        schema |= {"enum": list(argument.choices)} if argument.choices else {}
        schema = {"type": "array", "items": schema} if argument.is_list else schema
        schema |= {"description": hints[argument.name]} if argument.name in hints else {}
        properties[argument.name] = schema
        required += [argument.name] if argument.is_required else []
    return Tool(
        name=name,
        description=description,
        input_schema={"type": "object", "properties": properties}
        | ({"required": required} if required else {}),
        annotations=ToolAnnotations(read_only_hint=True),
        _meta={"ui": {"resourceUri": CHART_URI}} if "include_ui" in properties else None,
    )


class OperationTool:
    def __init__(self, operation: Operation[Any, Any]) -> None:
        assert operation.tool
        self.operation, self.spec = operation, operation.tool
        self._has_rows = "rows" in operation.answer.model_fields
        self.has_cache = "cache" in operation.request.model_fields
        added = [
            one
            for one in Presentation.arguments()
            if (operation.has_chart if one.name == "include_ui" else self._has_rows)
        ]
        # Whoever starts the server decides on `strict`, so a model is not offered it.
        unlisted = {"strict", *self.spec.unlisted, *(argument.name for argument in added)}
        own = [argument for argument in operation.request.arguments() if argument.name not in unlisted]
        self.definition = definition(self.spec.name, self.spec.description, [*own, *added], self.spec.hints)

    def cost(self, arguments: Mapping[str, object]) -> int:
        """Return how many calls this one counts as. A bad one counts once, and the tool will say why."""
        with suppress(RequestError):
            return self.operation.cost(self._parsed(arguments)[0])
        return 1

    async def call(
        self,
        arguments: Mapping[str, object],
        context: Context,
        shows_charts: Callable[[], bool],
        turn_away: Exception | None = None,
    ) -> ToolResult:
        """Run the tool. With `turn_away`, raise that unless the cache has a complete answer."""
        if step := context.to_enable(self.operation):
            raise RequestError(f"{self.spec.name} is off. To enable it: {step}.")
        request, presentation = self._parsed(arguments)
        if turn_away and not await self._is_cached(request, context):
            raise turn_away
        whole = shown = await context.run(self.operation, request)
        notices, link, chart = summary.notices(whole), None, None
        if self._has_rows:
            if isinstance(whole, Comparison) and not presentation.is_paged:
                presentation = presentation.model_copy(update={"limit": 0})  # the figures are the answer
            rows = presentation.page(whole.rows, getattr(whole, "preview", Preview()))
            if whole.rows.length:
                kept = await context.tables.keep(whole.rows, Caveats(whole.status, tuple(notices)))
                rows = rows.model_copy(update={"link": kept})
            # A host is offered the link as an attachment only where the answer is not the whole table.
            link = rows.link if rows.truncated or presentation.as_file else None
            brief = _brief(whole) if link and isinstance(whole, Answer) else {}
            shown = whole.model_copy(update={"rows": rows, **brief})
        elif isinstance(whole, FundAnswer):
            shown = fund_for_model(whole)
        if self.operation.has_chart and _has_series(whole) and presentation.include_ui and shows_charts():
            from ..charts.views import chart_of

            chart = chart_of(whole)
        is_error = whole.status in ("unavailable", "unsupported")
        text, wait = compact(notices, *facts_and_rows(shown)), _retry_after(whole, context)
        if isinstance(shown, Comparison):  # its text needs every date
            shown = comparison_for_model(shown)
        return ToolResult(text, _as_json(shown), is_error, link, chart, wait)

    async def _is_cached(self, request: Any, context: Context) -> bool:
        """Try the cache. Its answer is not given out: it makes do with sources that a read would better."""
        if request.cache != "refresh" and not context.snapshot:
            trial = request.model_copy(update={"cache": "only"})
            uncounted = replace(context, activity=Activity())
            with suppress(CrossquoteError):  # It may only be that a list of names is not in the cache.
                return bool((await uncounted.run(self.operation, trial)).status == "available")
        return False

    def _parsed(self, arguments: Mapping[str, object]) -> tuple[Any, Presentation]:
        # Some hosts send a blank for each argument that the model left out.
        own = {name: value for name, value in arguments.items() if not is_blank(value)}
        names = Presentation.model_fields if self._has_rows else ["include_ui"]
        presentation = Presentation.parse({name: own.pop(name) for name in names if name in own})
        return self.operation.request.parse(own), presentation


def _has_series(answer: Any) -> bool:
    return answer.has_series if isinstance(answer, FundAnswer) else bool(answer.rows.length)


def _retry_after(answer: Any, context: Context) -> int | None:
    """Return the seconds until a vendor can be asked, if there is no answer because all were on hold."""
    attempts = getattr(answer, "attempts", ()) if answer.status == "unavailable" else ()
    if not attempts or not all(attempt.retry_at for attempt in attempts):
        return None
    wait: float = (min(attempt.retry_at for attempt in attempts) - context.now).total_seconds()
    return max(1, ceil(wait))


def _as_json(answer: Any) -> dict[str, Any]:
    """Convert an answer to JSON values. Its cells are such values already, so they are left alone."""
    if (rows := getattr(answer, "rows", None)) is None:
        return dict(answer.model_dump(mode="json"))
    dumped: dict[str, Any] = answer.model_dump(mode="json", exclude={"rows": {"data"}})
    dumped["rows"]["data"] = rows.data
    return dumped


def _brief(answer: Answer) -> dict[str, Any]:
    """Cut the long lists of an answer that has a link. Their counts stay, and a shorter range shows all."""
    gaps = sorted(answer.coverage.gaps, key=lambda gap: gap.reason != "unexplained")[:_LISTED_BESIDE_A_LINK]
    coverage = answer.coverage.model_copy(update={"gaps": sorted(gaps, key=lambda gap: gap.start)})
    return {"events": answer.events[-_LISTED_BESIDE_A_LINK:], "coverage": coverage}


TOOLS = {operation.tool.name: OperationTool(operation) for operation in operations.every() if operation.tool}
