"""Each kind of answer at a prompt, in a notebook and in a terminal. All the data is made up."""

import json
from html import escape
from xml.etree import ElementTree

import click
import pytest
from click.testing import CliRunner
from crossquote.contracts.answer import Rows, TableAnswer
from crossquote.gateway import Gateway
from crossquote.gateway.charts.views import chart_of
from crossquote.gateway.cli import main
from crossquote.gateway.cli.output import write_result
from crossquote.gateway.display.table_summary import summary_facts
from crossquote.gateway.sandboxed import stand_ins
from rich.cells import cell_len
from support.clock import Clock
from support.loopback import loopback_settings, write_settings

YEAR = ("2024-01-01", "2024-09-30")
OVER_HTTP = ("csindex", "tencent", "eastmoney")
MARKUP = "<script>alert(1)</script> & \x1b[31m"
KINDS = ("history", "comparison", "fund", "quotes", "search", "table")


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    clock, home = Clock(), tmp_path_factory.mktemp("home")
    with (
        stand_ins(clock) as vendors,
        Gateway(loopback_settings(vendors, OVER_HTTP), home=home, clock=clock) as gateway,
    ):
        return {
            "history": gateway.price_history("000300.SH", *YEAR),
            "comparison": gateway.compare(["000300.SH", "161725.OF", "600519.SH"], *YEAR),
            "fund": gateway.fund("161725", parts="profile,holdings"),
            "quotes": gateway.quotes(["600519.SH", "999999.SH"]),
            "search": gateway.search("沪深300"),
            "table": gateway.dataset("index_valuation", code="000300.SH", start=YEAR[0], end=YEAR[1]),
        }


def printed(answer, capsys):
    write_result(answer, "table")
    return capsys.readouterr()


def last_table(html):
    *_, table = ElementTree.fromstring(html).iter("table")
    return [[cell.text for cell in row] for row in table.iter("tr")]


def test_a_history_prints_as_one_line(answers):
    answer = answers["history"].model_copy(update={"warnings": []})
    assert repr(answer) == str(answer)
    assert repr(answer) == (
        "<Answer 000300.SH Made-up 000300 (CN index, CNY): available, 2024-01-02 to 2024-09-30, 181 rows, "
        "closes confirmed>"
    )
    assert (
        repr(answer.rows.page(0, 5))
        == "<Rows: 5 of 181 rows of date, open, high, low, close, volume, amount>"
    )


@pytest.mark.parametrize("kind", KINDS)
def test_no_display_drops_a_warning(answers, kind, capsys):
    answer = answers[kind].model_copy(update={"warnings": [*answers[kind].warnings, "One more doubt."]})
    headline = repr(answer).splitlines()[0]
    assert (answer.status in headline, len(headline) < 150) == (True, True)
    terminal = " ".join(printed(answer, capsys).err.split())
    for warning in answer.warnings:
        assert warning in repr(answer)
        assert escape(warning) in answer._repr_html_()
        assert warning in terminal


def test_a_notebook_shows_both_ends_of_a_long_history_with_units(answers):
    answer = answers["history"]
    headings, *rows = last_table(answer._repr_html_())
    assert headings[4:] == ["close (points)", "volume (shares)", "amount (CNY)"]
    assert (len(rows), rows[0][0], rows[10][0], rows[-1][0]) == (21, "2024-01-02", "...", "2024-09-30")
    assert rows[-1][4] == f"{answer.rows.data[-1][4]:,.2f}"
    assert "20 of 181 rows shown" in answer._repr_html_()


def test_a_notebook_cuts_a_long_list_of_holdings_and_says_so(answers):
    holdings = answers["fund"].holdings
    many = holdings.model_copy(update={"positions": holdings.positions[:1] * 2000})
    html = answers["fund"].model_copy(update={"holdings": many})._repr_html_()
    assert html.count("<tr>") < 150
    assert "The first 120 of 2,000 rows shown" in html


def test_rows_without_columns_name_none():
    assert repr(Rows.whole([], [])) == "<Rows: 0 rows>"


def test_a_fee_is_not_rounded(answers, capsys):
    profile = answers["fund"].profile
    fees = type(profile.fees)(management=0.012, custody=0.00125, sales_service=0)
    answer = answers["fund"].model_copy(update={"profile": profile.model_copy(update={"fees": fees})})
    assert "management 1.20%, custody 0.125%, sales service 0.00%" in printed(answer, capsys).out


@pytest.mark.parametrize(
    ("name", "arguments", "field", "unit"),
    [
        ("macro", {"series": "cpi,ppi"}, "cpi", "% on the year"),
        ("fx_rates", {"pair": "USD/CNY"}, "date", "CNY per USD"),
        ("index_weights", {"code": "000300.SH"}, "con_code", "%"),
    ],
)
def test_a_summary_keeps_the_units_of_fields_that_were_left_out(connect, name, arguments, field, unit):
    gateway = connect("csindex", "eastmoney", "ecb")
    whole, narrow = (gateway.dataset(name, **arguments, fields=fields) for fields in (None, field))
    assert len(narrow.rows.columns) < len(whole.rows.columns)
    assert summary_facts(narrow) == summary_facts(whole)
    assert unit in " ".join(summary_facts(narrow).values())


def test_text_stays_text(capsys):
    answer = TableAnswer(
        status="available",
        name=MARKUP,
        origin="live",
        warnings=[MARKUP],
        units={MARKUP: MARKUP},
        summary={MARKUP: MARKUP},
        rows=Rows.whole([MARKUP], [[MARKUP]]),
    )
    for html in (answer._repr_html_(), answer.rows._repr_html_()):
        assert "<script" not in html
        assert "&lt;script&gt;alert(1)" in html
    assert "\x1b" not in repr(answer) + "".join(printed(answer, capsys))


@pytest.mark.parametrize("kind", KINDS)
def test_a_narrow_terminal_has_every_figure_of_a_wide_one(answers, kind, capsys, monkeypatch):
    def figures(width):
        monkeypatch.setenv("COLUMNS", str(width))
        text = printed(answers[kind], capsys).out
        assert max(map(cell_len, text.splitlines())) <= width
        return {word for word in text.split() if word[-1].isdigit() or word[-1] == "%"}

    assert figures(60) == figures(400) != set()


def test_labels_are_words(answers, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    text = printed(answers["comparison"], capsys).out
    drawn = json.dumps(chart_of(answers["comparison"])["instruments"]["rows"])
    for shown in (text, drawn):
        assert all(label in shown for label in ("price return, CNY", "NAV total return, CNY"))
        assert not any(name in shown for name in ("market_price", "unit_nav"))


def test_a_summary_is_in_words_in_the_terminal_and_on_the_chart(answers, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    answer = answers["table"]
    figures = answer.summary["pe_ttm"]
    said = f"{figures['latest']} on 2024-09-30, at percentile {figures['percentile']:g} of 181 days"
    for shown in (printed(answer, capsys).out, "\n".join(chart_of(answer)["facts"])):
        assert (said in shown, "{" in shown) == (True, False)


@pytest.mark.parametrize(
    ("command", "said", "is_written"),
    [
        ("dataset index_valuation 000300.SH --start 2024-09 --end 2024-09", None, True),
        ("dataset fund_terms 161725", "nothing to draw", True),
        ("fund 161725 --parts profile", "was not written", False),
        ("history 000300.SH --start 2024-10-01 --end 2024-10-07", "no rows to draw", False),
    ],
)
def test_chart_says_when_there_is_nothing_to_draw(vendors, home, tmp_path, command, said, is_written):
    write_settings(home / "config.toml", loopback_settings(vendors, OVER_HTTP))
    file = tmp_path / "chart.html"
    result = CliRunner().invoke(main, [*command.split(), "--chart", str(file)], catch_exceptions=False)
    assert file.exists() is is_written
    assert said in result.stderr if said else file.name not in result.stderr


def test_every_option_has_a_help_text_and_no_summary_is_cut():
    def unexplained(command):
        options = (one for one in command.params if isinstance(one, click.Option) and not one.hidden)
        yield from (f"{command.name} {one.opts[0]}" for one in options if not one.help)
        if isinstance(command, click.Group):
            context = click.Context(command)
            for name in command.list_commands(context):
                yield from unexplained(command.get_command(context, name))

    assert list(unexplained(main)) == []
    assert "..." not in CliRunner().invoke(main, ["--help"]).stdout.partition("Commands:")[2]
