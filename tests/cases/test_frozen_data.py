"""Snapshots and panels, on made-up data."""

import json

import pytest
from crossquote.gateway import Gateway
from support import first_release
from support.command import crossquote


def test_a_snapshot_of_the_first_release_is_intact_under_the_same_id():
    report = json.loads(crossquote("snapshot", "verify", first_release.SNAPSHOT, "--format", "json").stdout)
    assert (report["intact"], report["id"]) == (True, first_release.answers()["id"])


@pytest.mark.parametrize("symbol", first_release.SYMBOLS)
def test_a_snapshot_of_the_first_release_gives_the_same_rows_and_figures(symbol):
    then = first_release.answers()["answers"][symbol]
    with Gateway(snapshot=first_release.SNAPSHOT) as gateway:
        for name, fields in first_release.QUESTIONS.items():
            assert first_release.facts(gateway, symbol, **fields) == then[name], name


def test_a_snapshot_of_the_first_release_gives_the_same_tables():
    then, digest = first_release.answers(), first_release.digest
    with Gateway(snapshot=first_release.SNAPSHOT) as gateway:
        assert {query: digest(gateway.sql(query).rows.data) for query in first_release.QUERIES} == then["sql"]
        statement = gateway.fundamentals("600519.SH", "indicators", "2024-06-01")
        assert digest(statement.rows.data) == then["indicators"]
        assert digest(gateway.dataset("money_supply").rows.data) == then["money_supply"]
