"""Lists the names that resolve with no download: major indices, and much-traded HK and US securities."""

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
        ^GSPC.US|S&P 500|标普500|标普500指数|SP500|S&P|SPX|GSPC|INX|标普
        ^DJI.US|Dow Jones Industrial Average|Dow Jones|Dow|DJI|DJIA|道琼斯|道琼斯指数|道指
        ^IXIC.US|Nasdaq Composite|Nasdaq|IXIC|纳斯达克|纳斯达克指数|纳斯达克综合指数|纳指
        ^NDX.US|Nasdaq 100|NDX|纳斯达克100|纳指100
        ^RUT.US|Russell 2000|RUT|罗素2000
        ^VIX.US|Cboe Volatility Index|VIX|恐慌指数""",
    "stock": """
        00700.HK|腾讯控股|腾讯|Tencent
        09988.HK|阿里巴巴-W|阿里巴巴|阿里|Alibaba
        03690.HK|美团-W|美团|Meituan
        01810.HK|小米集团-W|小米集团|小米|Xiaomi
        00005.HK|汇丰控股|汇丰|HSBC Holdings
        01299.HK|友邦保险|AIA|AIA Group
        00388.HK|香港交易所|港交所|HKEX
        00883.HK|中国海洋石油|CNOOC
        03333.HK|中国恒大|Evergrande
        06666.HK|恒大物业
        00708.HK|恒大汽车
        02007.HK|碧桂园|Country Garden
        01918.HK|融创中国|Sunac
        01109.HK|华润置地
        00291.HK|华润啤酒
        00688.HK|中国海外发展
        00016.HK|新鸿基地产|Sun Hung Kai Properties
        00001.HK|长和|CK Hutchison
        02388.HK|中银香港
        09618.HK|京东集团-SW|京东集团
        09999.HK|网易-S|网易|NetEase
        09888.HK|百度集团-SW|百度集团|百度|Baidu
        01024.HK|快手-W|快手|Kuaishou
        09961.HK|携程集团-S|携程集团|携程
        09626.HK|哔哩哔哩-W|哔哩哔哩|Bilibili
        09901.HK|新东方-S|新东方|New Oriental
        02015.HK|理想汽车-W|理想汽车|Li Auto
        09866.HK|蔚来-SW|蔚来
        09868.HK|小鹏汽车-W|小鹏汽车|XPeng
        00175.HK|吉利汽车|Geely
        00992.HK|联想集团|Lenovo
        03888.HK|金山软件|Kingsoft
        00020.HK|商汤-W|商汤|SenseTime
        02382.HK|舜宇光学科技|Sunny Optical
        02020.HK|安踏体育
        02331.HK|李宁|Li Ning
        02319.HK|蒙牛乳业|Mengniu
        09633.HK|农夫山泉|Nongfu Spring
        06862.HK|海底捞|Haidilao
        09992.HK|泡泡玛特|Pop Mart
        02269.HK|药明生物|WuXi Biologics
        BABA.US|Alibaba|阿里巴巴|阿里
        AAPL.US|Apple|苹果
        MSFT.US|Microsoft|微软
        NVDA.US|Nvidia|英伟达
        AMZN.US|Amazon|亚马逊
        GOOGL.US|Alphabet A|Alphabet|Google|谷歌
        GOOG.US|Alphabet C|Alphabet|Google|谷歌
        META.US|Meta Platforms|Facebook
        TSLA.US|Tesla|特斯拉
        NFLX.US|Netflix|奈飞
        KO.US|Coca-Cola|可口可乐
        PDD.US|PDD Holdings|拼多多
        JD.US|JD.com|京东集团
        NTES.US|NetEase|网易
        BIDU.US|Baidu|百度集团|百度
        TCOM.US|Trip.com|携程集团|携程
        BILI.US|Bilibili|哔哩哔哩
        EDU.US|New Oriental|新东方
        LI.US|Li Auto|理想汽车
        NIO.US|NIO|蔚来
        XPEV.US|XPeng|小鹏汽车
        TSM.US|Taiwan Semiconductor|TSMC|台积电
        INTC.US|Intel|英特尔
        AVGO.US|Broadcom|博通
        QCOM.US|Qualcomm|高通
        ORCL.US|Oracle|甲骨文
        BA.US|Boeing|波音
        DIS.US|Disney|迪士尼
        NKE.US|Nike|耐克
        WMT.US|Walmart|沃尔玛
        COST.US|Costco|开市客
        PFE.US|Pfizer|辉瑞
        GS.US|Goldman Sachs|高盛
        BRK.A.US|Berkshire Hathaway A|Berkshire Hathaway|Berkshire|Berkshire A|伯克希尔|伯克希尔A
        BRK.B.US|Berkshire Hathaway B|Berkshire Hathaway|Berkshire|Berkshire B|伯克希尔|伯克希尔B
        JPM.US|JPMorgan Chase|JPMorgan|摩根大通""",
}
_MAINLAND = """
    600519.SH|贵州茅台|茅台|maotai|Moutai|Kweichow Moutai
    600036.SH|招商银行|招行|China Merchants Bank
    601398.SH|工商银行|工行|ICBC
    601939.SH|建设银行|建行|China Construction Bank
    601288.SH|农业银行|农行|Agricultural Bank of China
    601988.SH|中国银行|中行|Bank of China
    601328.SH|交通银行|交行|Bank of Communications
    601658.SH|邮储银行
    600000.SH|浦发银行
    000001.SZ|平安银行|Ping An Bank
    601318.SH|中国平安|Ping An Insurance
    601628.SH|中国人寿|China Life
    601601.SH|中国太保
    601857.SH|中国石油|中石油|PetroChina
    600028.SH|中国石化|中石化|Sinopec
    601088.SH|中国神华|China Shenhua
    600941.SH|中国移动|China Mobile
    601728.SH|中国电信|China Telecom
    600050.SH|中国联通|China Unicom
    601888.SH|中国中免
    600900.SH|长江电力|Yangtze Power
    601899.SH|紫金矿业|Zijin Mining
    300750.SZ|宁德时代|CATL
    002594.SZ|比亚迪|BYD
    000858.SZ|五粮液
    000568.SZ|泸州老窖
    600809.SH|山西汾酒
    002304.SZ|洋河股份
    600887.SH|伊利股份
    603288.SH|海天味业
    000333.SZ|美的集团|Midea
    000651.SZ|格力电器|Gree
    600690.SH|海尔智家|Haier
    000002.SZ|万科A|万科|Vanke
    000725.SZ|京东方A|京东方
    002415.SZ|海康威视|Hikvision
    002475.SZ|立讯精密|Luxshare
    000063.SZ|中兴通讯|ZTE
    688981.SH|中芯国际|SMIC
    688256.SH|寒武纪
    002230.SZ|科大讯飞|iFlytek
    300308.SZ|中际旭创
    600276.SH|恒瑞医药
    300760.SZ|迈瑞医疗|Mindray
    603259.SH|药明康德|WuXi AppTec
    600436.SH|片仔癀
    601012.SH|隆基绿能|LONGi
    600438.SH|通威股份
    600309.SH|万华化学
    600585.SH|海螺水泥
    600031.SH|三一重工
    600660.SH|福耀玻璃
    002352.SZ|顺丰控股
    002714.SZ|牧原股份
    600104.SH|上汽集团
    601127.SH|赛力斯
    600030.SH|中信证券|CITIC Securities
    300059.SZ|东方财富|East Money"""


def _entries(kind: InstrumentType, table: str) -> tuple[Entry, ...]:
    rows = (line.strip().split("|") for line in table.strip().splitlines())
    return tuple(Entry(symbol, kind, name, aliases=tuple(aliases)) for symbol, name, *aliases in rows)


WELL_KNOWN = tuple(entry for kind, table in _TABLES.items() for entry in _entries(kind, table))

# Mainland companies so well known that a part of the name, such as 宁德, can hardly mean one abroad. Their
# short forms and English names are added to what the vendors' lists say of them.
LARGE_MAINLAND = {entry.symbol: entry for entry in _entries("stock", _MAINLAND)}

# Tickers that stay tickers in lower case, although they could be the initials of a Chinese name.
TICKERS = frozenset(
    ticker
    for line in (
        "aapl abnb adbe amat amgn amzn asml baba cmcsa cost crwd csco goog googl hsbc jepq lrcx meta",
        "mstr msft nflx ntes orcl panw pltr pypl qcom schd schw shop snow soxl soxx sqqq tcom tqqq tsla",
    )
    for ticker in line.split()
)
