"""The HK and US securities that the stand-ins list. A few names are real, so that a search can be tried."""

from typing import NamedTuple


class HkSecurity(NamedTuple):
    code: str
    english: str
    traditional: str
    simplified: str
    category: str = "Equity"
    currency: str = "HKD"
    counter_of: str = ""  # the code of the security's main counter, whose ISIN it shares


class UsSecurity(NamedTuple):
    ticker: str
    name: str
    chinese: str = ""
    venue: str = "oq"  # Nasdaq; n is NYSE, am is NYSE Arca, and ps is over the counter
    etf: bool = False


_ETF, WARRANT = "Exchange Traded Products", "Derivative Warrants"
HONG_KONG_NAMES = (
    HkSecurity("00700", "TENCENT", "騰訊控股", "腾讯控股"),
    HkSecurity("00770", "SHANGHAI GROWTH", "滬光國際", "沪光国际", currency="USD"),
    HkSecurity("00960", "LONGFOR GROUP", "龍湖集團", "龙湖集团"),
    HkSecurity("01913", "PRADA", "普拉達", "普拉达"),
    HkSecurity("02318", "PING AN", "中國平安", "中国平安"),
    HkSecurity("02367", "GIANT BIOGENE", "巨子生物", "巨子生物"),
    HkSecurity("02618", "JD LOGISTICS", "京東物流", "京东物流"),
    HkSecurity("02800", "TRACKER FUND", "盈富基金", "盈富基金", _ETF),
    HkSecurity("02821", "ABF PAIF", "沛富基金", "沛富基金", _ETF, "USD"),
    HkSecurity("02834", "ISHARESND100", "安碩納指一百", "安硕纳指一百", _ETF),
    HkSecurity("02990", "GIANT BIOGENE", "巨子生物", "巨子生物"),  # a made-up temporary counter
    HkSecurity("03750", "CATL", "寧德時代", "宁德时代"),
    HkSecurity("03968", "CM BANK", "招商銀行", "招商银行"),
    HkSecurity("06618", "JD HEALTH", "京東健康", "京东健康"),
    HkSecurity("09618", "JD-SW", "京東集團－ＳＷ", "京东集团-SW"),
    HkSecurity("09660", "HORIZONROBOT-W", "地平線機器人－Ｗ", "地平线机器人-W"),
    HkSecurity("09834", "ISHARESND100-U", "安碩納指一百－Ｕ", "安硕纳指一百-U", _ETF, "USD", "02834"),
    HkSecurity("09988", "BABA-W", "阿里巴巴－Ｗ", "阿里巴巴-W"),
    HkSecurity("09992", "POP MART", "泡泡瑪特", "泡泡玛特"),
    *(
        HkSecurity(f"1300{n}", f"XXTENCT@EC270{n}A", f"騰訊虛構七{n}購Ａ", f"腾讯虚构七{n}购A", WARRANT)
        for n in range(10)
    ),
    HkSecurity("13100", "XXJDHLT@EC2701A", "京東健康虛構購Ａ", "京东健康虚构购A", WARRANT),
    HkSecurity("80700", "TENCENT-R", "騰訊控股－Ｒ", "腾讯控股-R", currency="RMB", counter_of="00700"),
    HkSecurity("86618", "JD HEALTH-R", "京東健康－Ｒ", "京东健康-R", currency="RMB", counter_of="06618"),
)
US_NAMES = (
    UsSecurity("AAPL", "Apple Inc. - Common Stock", "苹果"),
    UsSecurity("ADBE", "Adobe Inc. - Common Stock", "奥多比"),
    UsSecurity("JD", "JD.com, Inc. - American Depositary Shares", "京东"),
    UsSecurity("QQQ", "Invesco QQQ Trust, Series 1", "纳指100ETF", etf=True),
    UsSecurity("SBUX", "Starbucks Corporation - Common Stock", "星巴克"),
    UsSecurity("SBUXW", "Starbucks Corporation - Warrant"),  # made up
    UsSecurity("TME", "Tencent Music Entertainment Group American Depositary Shares", "腾讯音乐", "n"),
    UsSecurity("BABA", "Alibaba Group Holding Limited American Depositary Shares", "阿里巴巴", "n"),
    UsSecurity("BRK.A", "Berkshire Hathaway Inc. Common Stock", "伯克希尔A", "n"),
    UsSecurity("BRK.B", "Berkshire Hathaway Inc. New Common Stock", "伯克希尔B", "n"),
    UsSecurity("F", "Ford Motor Company Common Stock ", "福特汽车", "n"),
    UsSecurity("F$B", "Ford Motor Company 6.20% Notes due June 1, 2059", venue="n"),
    UsSecurity("SPY", "SPDR S&P 500 ETF Trust", "标普500ETF", "am", etf=True),
    UsSecurity("TCEHY", "", "腾讯控股(ADR)", "ps"),
    UsSecurity("PRDSY", "", "普拉达(ADR)", "ps"),
    UsSecurity("NSRGY", "", "雀巢(ADR)", "ps"),
)
