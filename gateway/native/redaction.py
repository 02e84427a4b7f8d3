"""Removing the fields that the user lists under `redact`."""

import json
from collections.abc import Collection
from typing import Any


def redacted(value: Any, names: Collection[str]) -> Any:
    """At any depth, and also inside text that is JSON, which is how most vendors send their data."""
    if not names:
        return value
    if isinstance(value, dict):
        return {key: redacted(item, names) for key, item in value.items() if key not in names}
    if isinstance(value, list):
        return [redacted(item, names) for item in value]
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            data = json.loads(value)
            cleaned = redacted(data, names)
            return value if cleaned == data else json.dumps(cleaned, ensure_ascii=False)
        except ValueError:
            return value
        except RecursionError:
            return "[withheld: nested too deeply to redact]"
    return value
