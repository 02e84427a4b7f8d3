"""Settings that point every provider at its stand-in, for a gateway with a home that lasts."""

import json


def loopback_settings(vendors, only=None, *, routing=None, cache=None, **providers):
    tables = {
        name: {"base_url": url, "min_interval": 0} | providers.get(name, {})
        for name, url in vendors.base_urls.items()
    }
    # A long grace, so that a worker's slow start on a busy machine never changes an answer.
    routing = {"grace": 30, "deadline": 60} | ({"providers": list(only)} if only else {}) | (routing or {})
    return {"routing": routing, "cache": cache or {}, "providers": tables}


def write_settings(file, settings):
    tables = {name: table for name, table in settings.items() if name != "providers"}
    tables |= {f"providers.{name}": table for name, table in settings.get("providers", {}).items()}
    lines = []
    for name, table in tables.items():
        lines += [f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in table.items())]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return file
