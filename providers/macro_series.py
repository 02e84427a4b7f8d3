"""The series of the dataset `macro`: which dataset has each, and what people call it."""

from datetime import date
from typing import Literal, NamedTuple

from .datasets import LPR_REFORM


class MacroSeries(NamedTuple):
    name: str  # its column in `macro`
    dataset: str
    columns: str  # its column in that dataset, with spaces between the names where vendors differ
    unit: str
    # A "period" is a month, or a quarter that ends with it. A "fixing" is set once a month, on a known day.
    dated_by: Literal["period", "fixing", "day"] = "period"
    since: date = date.min


_YEARLY, _RATE, _PMI = "% on the year", "% a year", "index around 50"
_TENORS = ("on", "1w", "2w", "1m", "3m", "6m", "9m", "1y")
_BONDS = [f"{country}_{years}y" for country in ("cn", "us") for years in (2, 5, 10, 30)]

SERIES = {
    one.name: one
    for one in (
        MacroSeries("cpi", "cpi", "nt_yoy", _YEARLY),
        MacroSeries("cpi_mom", "cpi", "nt_mom", "% on the month"),
        MacroSeries("ppi", "ppi", "ppi_yoy", _YEARLY),
        MacroSeries("pmi", "pmi", "pmi010000", f"{_PMI}, manufacturing"),
        MacroSeries("pmi_non_manufacturing", "pmi", "pmi020100", _PMI),
        MacroSeries("gdp", "gdp", "gdp_yoy", f"{_YEARLY}, real, year to date"),
        *(MacroSeries(m, "money_supply", f"{m}_yoy {m}YOY", _YEARLY) for m in ("m0", "m1", "m2")),
        *(MacroSeries(f"lpr_{term}", "lpr", term, _RATE, "fixing", LPR_REFORM) for term in ("1y", "5y")),
        *(MacroSeries(f"shibor_{tenor}", "shibor", tenor, _RATE, "day") for tenor in _TENORS),
        *(MacroSeries(bond, "treasury_yields", bond, _RATE, "day") for bond in _BONDS),
    )
}
DEFAULT_SERIES = "cpi,ppi,pmi,gdp,lpr"

# Each line has the series that are meant, and then other names for them. Case and punctuation do not count.
_OTHER_NAMES = """
lpr_1y lpr_5y: lpr loan_prime_rate loan_prime_rates 贷款市场报价利率
shibor_on shibor_3m: shibor 同业拆借利率
cn_10y us_10y: yields yield treasury treasuries treasury_yield treasury_yields bond_yields 国债收益率
m1 m2: money money_supply 货币供应量
cpi: cpi_yoy inflation 通胀 居民消费价格指数 cpi同比
cpi_mom: cpi环比
ppi: ppi_yoy ppi同比
pmi: pmi_manufacturing manufacturing_pmi 制造业pmi 采购经理指数
pmi_non_manufacturing: non_manufacturing_pmi 非制造业pmi
gdp: gdp_yoy gdp_growth 国内生产总值
m0: m0_yoy
m1: m1_yoy
m2: m2_yoy
lpr_1y: 1y_lpr 1年期lpr 一年期lpr
lpr_5y: 5y_lpr 5年期lpr 五年期lpr
shibor_on: shibor_overnight 隔夜shibor
cn_10y: 10y china_10y cgb_10y 10年期国债 十年期国债 10年期国债收益率 十年期国债收益率
us_10y: ust_10y 美债 美债收益率
"""
MEANINGS = {name: [name] for name in SERIES} | {
    name: meant.split()
    for meant, _, names in (line.partition(":") for line in _OTHER_NAMES.splitlines())
    for name in names.split()
}
