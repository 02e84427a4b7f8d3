"""Symbol files, saved as Windows, spreadsheets and brokers save them. The holdings are made up."""

import pytest
from crossquote.gateway import RequestError
from crossquote.gateway.snapshots.symbol_files import MAX_FILE_BYTES, MAX_ROWS, read_symbols
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

HELD = ["600519.SH", "000001.SZ", "00700.HK"]
TABLE = [
    ["资金股份查询"],
    [],
    ["序号", "股东代码", "证券代码", "证券名称", "交易市场", "股票余额"],
    [1, "A1", 600519, "贵州茅台", "上海A股", 100],
    [2, "B2", 1, "平安银行", "深圳A股", 700],
    [3, "A1", 700, "腾讯控股", "沪港通", 200],
    ["合计", "", "", "", "", 1000],
]


@pytest.fixture
def read(tmp_path):
    def symbols(content, encoding="utf-8"):
        file = tmp_path / "held.xls"
        file.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return [one.symbol for one in read_symbols(file)]

    return symbols


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("separator", ",;\t|")
def test_a_brokers_table(read, separator, encoding):
    assert read("\r\n".join(separator.join(map(str, row)) for row in TABLE), encoding) == HELD


def test_a_workbook(read, tmp_path):
    book = Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("held")
    for row in TABLE:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read((tmp_path / "a.xlsx").read_bytes()) == HELD
    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(RequestError, match="several sheets"):
        read((tmp_path / "a.xlsx").read_bytes())


@pytest.mark.parametrize(
    ("text", "symbols"),
    [
        ("# mine\nsh600519\n\n000001.sz  # a bank\n00700\n600519\n", HELD),
        ("600519，000001.SZ, 0700.HK", HELD),
        ("600519 贵州茅台\n000001.SZ 平安银行\n00700 腾讯控股", HELD),
        ('="股票代码"\t="名称"\n="600519"\t甲\n="000001"\t乙\n="00700"\t丙', HELD),
        ("Name,Symbol\nApple,AAPL\nTotal Energies,TTE\nTotal,\n", ["AAPL.US", "TTE.US"]),
        ("AAPL\n161725.OF\nNA", ["AAPL.US", "161725.OF", "NA.US"]),
        ("基金代码,份额\n1,5\n161725,6", ["000001.OF", "161725.OF"]),
        ("code,type\n300,index\n000001,stock", ["000300.SH", "000001.SZ"]),
    ],
)
def test_spellings(read, text, symbols):
    assert read(text) == symbols


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("600519\n1\n700", r"(?s)line 2: '1' may have lost its leading zeros.*line 3: '700'"),
        ("code,type\n700,stock", "line 2.*leading zeros"),
        ("code\n000001", "line 2.*000001.SH.*000001.SZ"),
        ("code,name\n,Apple", "line 2: the code is empty"),
        ("symbol,exchange\nAAPL,NASDAQ\nAAL,LSE", "line 3.*not marked as a US ticker"),
        ("Stocks\nAAPL", "line 1.*a word"),
        ("600519,100\n600036,200", "line 1: cannot tell which"),
        ("600519\n#N/A", "line 2"),
        ("", "no symbols"),
        ("<html><table>", "HTML"),
        (b"PK\x03\x04cut short", "not a readable workbook"),
        pytest.param(b"1" * (MAX_FILE_BYTES + 1), "10 MiB", id="large"),
        pytest.param("\n" * MAX_ROWS + "AAPL", "100,000 rows", id="long"),
    ],
)
def test_refusals_name_the_cause(read, content, cause):
    with pytest.raises(RequestError, match=cause):
        read(content)


@given(st.integers(1, 99_999), st.sampled_from(["{}", "{}.0", "code,name\n{},甲", '代码\n="{}"']))
def test_a_short_number_alone_is_never_a_symbol(read, number, layout):
    with pytest.raises(RequestError, match="leading zeros"):
        read(layout.format(number))


def test_a_stray_cell_far_away_is_refused(tmp_path, monkeypatch):
    book = Workbook()
    book.active["A1"] = "AAPL"
    book.active["CA1048576"].number_format = "@"
    book.save(tmp_path / "a.xlsx")
    assert [one.symbol for one in read_symbols(tmp_path / "a.xlsx")] == ["AAPL.US"]  # a format fills no cell
    book.active["CA1048576"] = "MSFT"
    monkeypatch.setattr("python_calamine.CalamineWorkbook", None)  # it would take gigabytes
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(RequestError, match="2,000,000 cells"):
        read_symbols(tmp_path / "a.xlsx")
