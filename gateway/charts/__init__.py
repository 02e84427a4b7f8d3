from typing import Any


def page() -> str:
    raise NotImplementedError


def history_chart(answer: object) -> dict[str, Any]:
    raise NotImplementedError
