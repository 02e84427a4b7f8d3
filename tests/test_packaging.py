"""pyproject.toml lists by hand what the wheel holds. scripts/check_install.py runs the wheel itself."""

import tomllib
from pathlib import Path

from crossquote.gateway.configuration import configure

ROOT = Path(__file__).parent.parent
SETUP = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]
FOLDERS = [ROOT / folder for folder in SETUP["package-dir"].values()]
FILES = [
    file.relative_to(ROOT)
    for folder in FOLDERS
    for file in folder.rglob("[!.]*")
    if file.is_file() and "__pycache__" not in file.parts
]


def test_every_package_is_listed():
    assert {".".join(("crossquote", *file.parent.parts)) for file in FILES} == set(SETUP["packages"])


def test_every_data_file_is_listed():
    patterns = ["*.py", *SETUP["package-data"]["*"]]
    assert [file for file in FILES if not any(map(file.match, patterns))] == []


def test_every_folder_is_marked_as_typed():
    assert [folder for folder in FOLDERS if not (folder / "py.typed").exists()] == []


def test_an_image_is_built_from_all_that_the_package_needs_and_no_more():
    rules = (ROOT / ".dockerignore").read_text(encoding="utf-8").splitlines()
    let_in = {rule[1:] for rule in rules if rule.startswith("!")}
    needed = {*SETUP["package-dir"].values(), "LICENSE", "NOTICE", "README.md", "pyproject.toml", "uv.lock"}
    assert ("*" in rules, let_in) == (True, needed)


def test_the_replicas_of_the_compose_file_have_valid_settings():
    settings = configure(ROOT / "deploy" / "config.toml").settings
    assert settings.state.url and settings.clients
