"""Applying a mount's `redact` to MCP messages, whose own fields stay whatever the user lists."""

from base64 import b64decode, b64encode
from collections.abc import Collection, Mapping
from typing import Any

from .field_removal import without_fields

# What the protocol puts in a field: an object with fields of its own, or else one of these three.
_DATA, _FIXED, _BLOB = "the vendor's data", "handed on as it is", "the vendor's data in base64"
_Shape = Mapping[str, Any]


def _fields(fixed: str = "", data: str = "", **objects: _Shape) -> dict[str, Any]:
    shape = dict.fromkeys(fixed.split(), _FIXED) | dict.fromkeys(data.split(), _DATA) | objects
    return shape | {"_meta": _META}


_META = dict.fromkeys(("progressToken", "ui", "ui/resourceUri"), _FIXED)
_PROTOCOL_PREFIX = "io.modelcontextprotocol/"
_RESOURCE = _fields("uri mimeType", "text") | {"blob": _BLOB}
_BLOCK = _fields("type", annotations=_fields("audience priority lastModified"))
_BLOCKS = {
    "text": _fields(data="text"),
    "image": _fields("data mimeType"),
    "audio": _fields("data mimeType"),
    "resource": _fields(resource=_RESOURCE),
    "resource_link": _fields("uri name title mimeType size icons", "description"),
    "tool_use": _fields("id name", "input"),
    "tool_result": _fields("toolUseId isError", "structuredContent", content=_BLOCK),
}
_MESSAGE = _fields("role", content=_BLOCK)
_TASK = _fields(
    "taskId status createdAt lastUpdatedAt ttl ttlMs pollInterval pollIntervalMs", "statusMessage"
)
_ERROR = _fields("code", "message data")

_PARAMS = {
    "elicitation/create": _fields("mode requestedSchema url elicitationId task", "message"),
    "sampling/createMessage": _fields(
        "modelPreferences includeContext temperature maxTokens stopSequences tools toolChoice task",
        "systemPrompt metadata",
        messages=_MESSAGE,
    ),
    "notifications/progress": _fields("progressToken progress total", "message"),
    "notifications/message": _fields("level logger", "data"),
    "notifications/cancelled": _fields("requestId", "reason"),
    "notifications/resources/updated": _fields("uri"),
    "notifications/elicitation/complete": _fields("elicitationId"),
    "notifications/subscriptions/acknowledged": _fields("notifications"),
    "notifications/tasks/status": _TASK,
}

_RESULT = _fields("resultType requestState ttlMs cacheScope nextCursor")
_TOOL_RESULT = _fields("isError", "structuredContent", content=_BLOCK, task=_TASK)
_RESULTS = {
    "tools/call": _TOOL_RESULT,
    "resources/read": _fields(contents=_RESOURCE),
    "prompts/get": _fields(data="description", messages=_MESSAGE),
    "completion/complete": _fields(completion=_fields("total hasMore", "values")),
    "server/discover": _fields("supportedVersions capabilities serverInfo instructions"),
    "tasks/result": _TOOL_RESULT,
    "tasks/get": _fields(result=_TOOL_RESULT, error=_ERROR),
    "tasks/list": _fields(tasks=_TASK),
}


def redacted_result(method: str, result: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    if not names:
        return result
    shape = _RESULT | _RESULTS.get(method, {}) | (_TASK if "taskId" in result else {})
    kept: dict[str, Any] = _redacted(result, shape, names)
    if isinstance(requests := result.get("inputRequests"), dict):
        kept["inputRequests"] = {key: _redacted_request(one, names) for key, one in requests.items()}
    return kept


def redacted_error(error: dict[str, Any], names: Collection[str]) -> Any:
    return _redacted(error, _ERROR, names)


def redacted_params(method: str, params: Any, names: Collection[str]) -> Any:
    """Redact the parameters of a vendor's notification or server-to-client request."""
    return _redacted(params, _PARAMS.get(method, _fields()), names)


def allowing_redaction(schema: Any, names: Collection[str]) -> Any:
    """Make the fields optional in a tool's output schema, since a strict host would refuse their absence."""
    if isinstance(schema, list):
        return [allowing_redaction(item, names) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: [name for name in item if not (isinstance(name, str) and name in names)]
        if key == "required" and isinstance(item, list)
        else allowing_redaction(item, names)
        for key, item in schema.items()
    }


def _redacted_request(request: Any, names: Collection[str]) -> Any:
    params = _PARAMS.get(str(request.get("method")), {}) if isinstance(request, dict) else {}
    return _redacted(request, _fields("method", params=params), names)


def _redacted(value: Any, shape: _Shape | str, names: Collection[str]) -> Any:
    if not names or shape == _FIXED:
        return value
    if shape == _BLOB:
        return _redacted_blob(value, names)
    if isinstance(value, list) and shape != _DATA:
        return [_redacted(item, shape, names) for item in value]
    if isinstance(shape, str) or not isinstance(value, dict):
        return without_fields(value, names)
    if shape is _BLOCK:
        shape = _BLOCK | _BLOCKS.get(str(value.get("type")), {})
    known = {**shape, **{key: _FIXED for key in value if key.startswith(_PROTOCOL_PREFIX)}}
    added = without_fields({key: item for key, item in value.items() if key not in known}, names)
    return {
        key: _redacted(item, known[key], names) if key in known else added[key]
        for key, item in value.items()
        if key in known or key in added
    }


def _redacted_blob(blob: Any, names: Collection[str]) -> Any:
    """Redact a blob if it is text, since a file of JSON or CSV often comes as one."""
    try:
        text = b64decode(blob).decode()
    except (TypeError, ValueError):
        return blob
    kept = without_fields(text, names)
    return blob if kept == text else b64encode(kept.encode()).decode()
