from support.read_fixture import read  # noqa: F401
