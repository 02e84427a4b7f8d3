"""What the stand-ins list: a few real names, so that a search can be tried, and some made-up ones."""

# Each stock has a symbol, a name and initials.
STOCKS = (
    ("600519.SH", "贵州茅台", "gzmt"),
    ("600036.SH", "招商银行", "zsyh"),
    ("601916.SH", "浙商银行", "zsyh"),
    ("601318.SH", "中国平安", "zgpa"),
    ("000001.SZ", "平安银行", "payh"),
    ("000858.SZ", "五粮液", "wly"),
    ("300750.SZ", "宁德时代", "ndsd"),
    ("600998.SH", "虚构退市", "xgts"),
)
INDICES = (("000001.SH", "上证综合指数"), ("000300.SH", "沪深300指数"))
# Each fund has a code, initials, a name, a kind and pinyin.
FUNDS = (
    ("000001", "HXCZHH", "华夏成长混合", "混合型", "HUAXIACHENGZHANGHUNHE"),
    ("161725", "ZSZZBJZS", "招商中证白酒指数", "股票指数", "ZHAOSHANGZHONGZHENGBAIJIUZHISHU"),
    ("510300", "HS300ETF", "沪深300ETF", "ETF-场内", "HUSHEN300ETF"),
    ("000198", "XGHB", "虚构货币", "货币型", "XUGOUHUOBI"),
)
