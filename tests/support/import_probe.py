"""Imports every module of the product, and prints what that changed in the process.

Usage: import_probe.py [CODE [LIBRARY...]]. The libraries are imported beforehand, and the code is run last.
"""

import atexit
import copyreg
import decimal
import gc
import json
import locale
import logging
import mimetypes
import os
import pkgutil
import signal
import socket
import sys
import threading
import warnings
from importlib import import_module
from pathlib import Path
from types import ModuleType

FOLDERS = ("bridges", "contracts", "gateway", "policies", "providers", "sandbox")


def settings():
    loggers = {"root": logging.root, **logging.root.manager.loggerDict}
    return {
        "environment": dict(os.environ),
        "folder": Path.cwd(),
        "warnings": list(warnings.filters),
        "gc": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), list(gc.callbacks)),
        "interpreter": (sys.getrecursionlimit(), sys.getswitchinterval(), sys.get_int_max_str_digits()),
        "import system": (list(sys.path), list(sys.meta_path), list(sys.path_hooks)),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "threads": threading.enumerate(),
        "exit handlers": atexit._ncallbacks(),  # noqa: SLF001 (it has no public count)
        "socket timeout": socket.getdefaulttimeout(),
        "locale": locale.setlocale(locale.LC_ALL),
        "decimal": repr(decimal.getcontext()),
        "registries": (
            dict(copyreg.dispatch_table),
            dict(mimetypes.types_map),
            logging.getLevelNamesMapping(),
        ),
        "logging": logging.root.manager.disable,
    } | {
        f"logger {name}": setup
        for name, logger in loggers.items()
        if isinstance(logger, logging.Logger)
        and any(setup := (logger.level, [*logger.handlers], [*logger.filters], not logger.propagate))
    }


def attributes(modules):
    """The attributes of other people's modules and classes, and the settings of their pydantic models."""
    found = {}
    for module_name, module in modules.items():
        for name, value in list(vars(module).items()):
            path = f"{module_name}.{name}"
            found[path] = value
            if issubclass(type(value), type):
                found |= {f"{path}.{member}": item for member, item in vars(value).items()}
                found.pop(f"{path}.__module__", None)  # anyio sets it when a class is first used
                if "model_config" in vars(value):
                    found[f"{path}.model_config"] = sys.intern(repr(value.model_config))
    return found


def import_product():
    for folder in FOLDERS:
        package = import_module(f"crossquote.{folder}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith(".__main__"):
                import_module(module.name)


def others():
    return {
        name: module
        for name, module in sys.modules.items()
        if isinstance(module, ModuleType) and name.partition(".")[0] not in ("crossquote", "__main__")
    }


def main(code="pass", *libraries):
    for library in libraries:
        if library not in sys.modules:
            import_module(library)
    modules = others()
    settings_before, attributes_before = settings(), attributes(modules)
    import_product()
    exec(code)
    settings_after, attributes_after = settings(), attributes(modules)
    changed = [
        name
        for name in settings_before | settings_after
        if settings_before.get(name) != settings_after.get(name)
    ]
    changed += [name for name, value in attributes_before.items() if attributes_after.get(name) is not value]
    ours = [name for name in sys.modules if name.startswith("crossquote.")]
    print(json.dumps({"libraries": list(others()), "ours": ours, "changed": changed}))


if __name__ == "__main__":
    main(*sys.argv[1:])
