"""BaoStock's weekly list of industries. The industries are the regulator's, and their members made up."""

from collections.abc import Iterator
from datetime import date, timedelta
from random import Random

from ..indices import monday_of
from ..listing import CHINA
from ..stock_list import Stock
from .baostock_frames import baostock_code
from .made_up_tables import BaostockTable, Record, TableQuery

_CLASSIFIED_AFTER = timedelta(days=30)  # from the listing
_BANKS, _DRINKS, _MACHINES = "J66货币金融服务", "C15酒、饮料和精制茶制造业", "C38电气机械和器材制造业"
_OF_NAMED = {
    **dict.fromkeys(("600036.SH", "601916.SH", "000001.SZ"), _BANKS),
    **dict.fromkeys(("600519.SH", "000858.SZ"), _DRINKS),
    "601318.SH": "J68保险业",
    "300750.SZ": _MACHINES,
}
# As in the real list, the first few hold most of the stocks, and the last only one or two in a thousand.
_INDUSTRIES = (
    "C39计算机、通信和其他电子设备制造业", "C35专用设备制造业", "C26化学原料和化学制品制造业", _MACHINES,
    "I65软件和信息技术服务业", "C27医药制造业", "C34通用设备制造业", "C36汽车制造业", "C29橡胶和塑料制品业",
    "C30非金属矿物制品业", "K70房地产业", "F52零售业", "D44电力、热力生产和供应业",
    "C32有色金属冶炼和压延加工业", "C37铁路、船舶、航空航天和其他运输设备制造业", "E48土木工程建筑业",
    "N77生态保护和环境治理业", "J67资本市场服务", _DRINKS, _BANKS, "B06煤炭开采和洗选业", "G55水上运输业",
    "C24文教、工美、体育和娱乐用品制造业", "G56航空运输业", "P83教育", "J68保险业", "H62餐饮业", "A02林业",
)  # fmt: skip
_WEIGHTS = [0.86**place for place in range(len(_INDUSTRIES))]


def _industry(stock: Stock, day: date) -> str:
    if not stock.is_listed_on(day) or day < stock.listed + _CLASSIFIED_AFTER:
        return ""
    return _OF_NAMED.get(stock.symbol) or Random(stock.symbol).choices(_INDUSTRIES, _WEIGHTS)[0]


def _records(asked: TableQuery) -> Iterator[Record]:
    today = CHINA.today(asked.now)
    monday = monday_of(min(date.fromisoformat(asked.params["date"] or str(today)), today))
    for stock in asked.market.stocks.values():
        if stock.listed <= monday and asked.params["code"] in ("", code := baostock_code(stock.symbol)):
            yield {
                "updateDate": monday,
                "code": code,
                "code_name": stock.name,
                "industry": _industry(stock, monday),
                "industryClassification": "证监会行业分类",
            }


INDUSTRIES = BaostockTable("code date", "updateDate code code_name industry industryClassification", _records)
