"""Names that resolve with no download: the major indices, and much-traded HK and US securities."""

from ..contracts.instrument import InstrumentType
from ..contracts.search import Entry

# A symbol, its name, then other names.
_TABLES: dict[InstrumentType, str] = {
    "index": """
        000001.SH|上证指数|上证综指|沪指|SSE Composite|Shanghai Composite|shangzhengzhishu
        000300.SH|沪深300|沪深300指数|CSI 300|hs300|hushen300
        000016.SH|上证50|上证50指数|SSE 50
        000905.SH|中证500|中证500指数|CSI 500|zz500
        000906.SH|中证800|CSI 800
        000852.SH|中证1000|中证1000指数|CSI 1000|zz1000
        000510.SH|中证A500|CSI A500
        932000.CSI|中证2000|CSI 2000
        000922.SH|中证红利|CSI Dividend
        000688.SH|科创50|STAR 50
        399001.SZ|深证成指|深成指|SZSE Component|Shenzhen Component
        399006.SZ|创业板指|创业板指数|ChiNext
        899050.BJ|北证50|BSE 50
        HSI.HK|恒生指数|恒指|Hang Seng|Hang Seng Index
        HSCEI.HK|恒生中国企业指数|国企指数|Hang Seng China Enterprises
        HSTECH.HK|恒生科技指数|恒生科技|Hang Seng Tech
        ^GSPC.US|S&P 500|标普500|标普500指数|SP500
        ^DJI.US|Dow Jones Industrial Average|Dow Jones|道琼斯|道琼斯指数|道指
        ^IXIC.US|Nasdaq Composite|纳斯达克指数|纳斯达克综合指数|纳指
        ^NDX.US|Nasdaq 100|纳斯达克100|纳指100
        ^RUT.US|Russell 2000|罗素2000""",
    "stock": """
        00700.HK|腾讯控股|腾讯|Tencent
        09988.HK|阿里巴巴-W|阿里巴巴|阿里|Alibaba
        03690.HK|美团-W|美团|Meituan
        01810.HK|小米集团-W|小米集团|小米|Xiaomi
        00005.HK|汇丰控股|汇丰|HSBC Holdings
        BABA.US|Alibaba|阿里巴巴|阿里
        AAPL.US|Apple|苹果
        MSFT.US|Microsoft|微软
        NVDA.US|Nvidia|英伟达
        AMZN.US|Amazon|亚马逊
        GOOGL.US|Alphabet A|Alphabet|Google|谷歌
        GOOG.US|Alphabet C|Alphabet|Google|谷歌
        META.US|Meta Platforms
        TSLA.US|Tesla|特斯拉
        NFLX.US|Netflix|奈飞
        KO.US|Coca-Cola|可口可乐
        PDD.US|PDD Holdings|拼多多""",
}
WELL_KNOWN = tuple(
    Entry(symbol, kind, name, aliases=tuple(aliases))
    for kind, table in _TABLES.items()
    for symbol, name, *aliases in (line.strip().split("|") for line in table.strip().splitlines())
)

# Short forms in common use, which the rules for parts and abbreviations would find only among others.
SHORT_FORMS = {
    "600519.SH": ("茅台", "maotai", "Moutai", "Kweichow Moutai"),
    "600036.SH": ("招行",),
    "601398.SH": ("工行",),
    "601939.SH": ("建行",),
    "601288.SH": ("农行",),
    "601988.SH": ("中行",),
    "601328.SH": ("交行",),
    "601857.SH": ("中石油",),
    "600028.SH": ("中石化",),
}

# Tickers that stay tickers in lower case, although they could be the initials of a Chinese name.
TICKERS = frozenset(
    ticker
    for line in (
        "aapl abnb adbe amat amgn amzn asml baba cmcsa cost crwd csco goog googl hsbc jepq lrcx meta",
        "mstr msft nflx ntes orcl panw pltr pypl qcom schd schw shop snow soxl soxx sqqq tcom tqqq tsla",
    )
    for ticker in line.split()
)
