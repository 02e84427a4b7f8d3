"""Every dataset. Adding one takes an entry here, and a made-up table in the sandbox."""

from functools import partial

from ...contracts.errors import RequestError, unknown_name
from .entry import Dataset, Source

_baostock = partial(Source, "baostock", exchanges=("SH", "SZ"), code_column="code")
_tushare = partial(Source, "tushare", permission="2000 points", code_column="ts_code")

_RANGE = "start end"
_OF_CODE = "code! start end"
_DASHED = {"start_date": "{start}", "end_date": "{end}"}
_DAYS = {"start_date": "{start:%Y%m%d}", "end_date": "{end:%Y%m%d}"}
_MONTHS = {"start_m": "{start:%Y%m}", "end_m": "{end:%Y%m}"}
_PREFIXED, _CODE = {"code": "{prefixed_code}"}, {"ts_code": "{code}"}
_AS_TRADED = {"adjustflag": "3"}
_DAY = {"trade_date": "{date:%Y%m%d}"}
_WAN, _YI = "10,000 CNY", "100 million CNY"
_RATIOS = "peTTM pbMRQ psTTM pcfNcfTTM"
_FLOWS = [f"{side}_{size}" for size in ("sm", "md", "lg", "elg") for side in ("buy", "sell")] + ["net_mf"]
_EXPRESS = (
    "performanceExpressTotalAsset performanceExpressNetAsset performanceExpressEPSChgPct "
    "performanceExpressROEWa performanceExpressEPSDiluted performanceExpressGRYOY performanceExpressOPYOY"
)
_MONEY_GROWTH = "m0YOY m0ChainRelative m1YOY m1ChainRelative m2YOY m2ChainRelative"
_PPI = "ppi_yoy ppi_mp_yoy ppi_cg_yoy ppi_mom ppi_mp_mom ppi_cg_mom ppi_accu"
_TENORS = "on 1w 2w 1m 3m 6m 9m 1y"
_IMPLEMENTED = "start and end select by ex-date. Under as_of, only dividends announced as final are given."

# fmt: off
_ENTRIES = (
    Dataset("valuation", "stocks", "Daily P/E, P/B and P/S, with the latest one's percentile", _OF_CODE, (
        _baostock(
            "query_history_k_data_plus", _PREFIXED | _DASHED | _AS_TRADED | {"frequency": "d"},
            f"date code close turn tradestatus {_RATIOS}", {"%": "turn"}, "date", "date",
            names_columns=True, numbers_as_text=f"close turn {_RATIOS}", ranked="peTTM pbMRQ psTTM",
            lines="peTTM", note="P/E is negative on a loss. A row with tradestatus 0 is a suspended day.",
        ),
        _tushare(
            "daily_basic", _CODE | _DAYS,
            "ts_code trade_date close turnover_rate turnover_rate_f volume_ratio pe pe_ttm pb ps ps_ttm "
            "dv_ratio dv_ttm total_share float_share free_share total_mv circ_mv",
            {"%": "turnover_rate turnover_rate_f dv_ratio dv_ttm", _WAN: "total_mv circ_mv",
             "10,000 shares": "total_share float_share free_share"},
            "trade_date", "trade_date", page_rows=5000, ranked="pe_ttm pb ps_ttm", lines="pe_ttm",
            note="P/E is null on a loss.",
        ),
    ), counterpart="index_valuation"),
    Dataset("money_flow", "stocks", "Daily buying and selling by size of order", _OF_CODE, (
        _tushare(
            "moneyflow", _CODE | _DAYS,
            "ts_code trade_date " + " ".join(f"{flow}_vol {flow}_amount" for flow in _FLOWS),
            {"lots of 100 shares": " ".join(f"{flow}_vol" for flow in _FLOWS),
             _WAN: " ".join(f"{flow}_amount" for flow in _FLOWS)},
            "trade_date", "trade_date", page_rows=5000, bars="net_mf_amount",
        ),
    ), default_days=90),
    Dataset("minute_bars", "stocks", "Intraday bars as traded", f"{_OF_CODE} frequency", (
        _baostock(
            "query_history_k_data_plus", _PREFIXED | _DASHED | _AS_TRADED | {"frequency": "{frequency}"},
            "date time code open high low close volume amount adjustflag",
            {"shares": "volume", "CNY": "amount"}, "time", "date", names_columns=True,
            frequencies=("5", "15", "30", "60"), numbers_as_text="open high low close volume amount",
            expects=_AS_TRADED, note="From 2020. time marks the bar's end, in China time.",
        ),
        _tushare(
            "stk_mins",
            _CODE | {"freq": "{frequency}min", "start_date": "{start} 00:00:00",
                     "end_date": "{end} 23:59:59"},
            "ts_code trade_time close open high low vol amount", {"shares": "vol", "CNY": "amount"},
            "trade_time", "trade_time", page_rows=8000, permission="a separate permission",
        ),
    ), default_days=7),
    Dataset("forecasts", "companies", "Companies' own earnings forecasts", _OF_CODE, (
        _baostock(
            "query_forecast_report", _PREFIXED | _DASHED,
            "code profitForcastExpPubDate profitForcastExpStatDate profitForcastType profitForcastAbstract "
            "profitForcastChgPctUp profitForcastChgPctDwn",
            {"%": "profitForcastChgPctUp profitForcastChgPctDwn"},
            "profitForcastExpPubDate", "profitForcastExpPubDate",
            numbers_as_text="profitForcastChgPctUp profitForcastChgPctDwn",
        ),
        _tushare(
            "forecast", _CODE | _DAYS,
            "ts_code ann_date end_date type p_change_min p_change_max net_profit_min net_profit_max "
            "last_parent_net first_ann_date summary change_reason",
            {"%": "p_change_min p_change_max", _WAN: "net_profit_min net_profit_max"}, "ann_date", "ann_date",
        ),
    ), default_days=1095),
    Dataset("express_reports", "companies", "Preliminary results", _OF_CODE, (
        _baostock(
            "query_performance_express_report", _PREFIXED | _DASHED,
            f"code performanceExpPubDate performanceExpStatDate performanceExpUpdateDate {_EXPRESS}", {},
            "performanceExpPubDate", "performanceExpPubDate performanceExpUpdateDate",
            numbers_as_text=_EXPRESS,
            note="Only the latest version is kept, so under as_of a report revised later is left out.",
        ),
        _tushare(
            "express", _CODE | _DAYS,
            "ts_code ann_date end_date revenue operate_profit total_profit n_income total_assets "
            "total_hldr_eqy_exc_min_int diluted_eps diluted_roe yoy_net_profit bps perf_summary",
            {"CNY": "revenue operate_profit total_profit n_income total_assets total_hldr_eqy_exc_min_int "
             "diluted_eps", "%": "diluted_roe"}, "ann_date", "ann_date",
        ),
    ), default_days=1095),
    Dataset("dividends", "companies", "Cash and share dividends", _OF_CODE, (
        _baostock(
            "query_dividend_data", _PREFIXED | {"year": "{year}", "yearType": "operate"},
            "code dividPreNoticeDate dividAgmPumDate dividPlanAnnounceDate dividPlanDate dividRegistDate "
            "dividOperateDate dividPayDate dividStockMarketDate dividCashPsBeforeTax dividCashPsAfterTax "
            "dividStocksPs dividCashStock dividReserveToStockPs",
            {"CNY a share": "dividCashPsBeforeTax", "shares a share": "dividStocksPs dividReserveToStockPs"},
            "dividOperateDate", "dividPlanDate", one_read_a_year=True, note=_IMPLEMENTED,
            numbers_as_text="dividCashPsBeforeTax dividStocksPs dividReserveToStockPs",
        ),
        _tushare(
            "dividend", _CODE,
            "ts_code end_date ann_date div_proc stk_div stk_bo_rate stk_co_rate cash_div cash_div_tax "
            "record_date ex_date pay_date div_listdate imp_ann_date",
            {"CNY a share, after tax": "cash_div", "CNY a share, before tax": "cash_div_tax",
             "shares a share": "stk_div stk_bo_rate stk_co_rate"}, "ex_date", "imp_ann_date",
            note=f"{_IMPLEMENTED} A dividend has a row for each stage (div_proc): do not add them up.",
        ),
    ), default_days=1095),
    Dataset("company_profile", "companies", "Officers, address and business", "code!", (
        _tushare(
            "stock_company", _CODE,
            "ts_code com_name exchange chairman manager secretary reg_capital setup_date province city "
            "introduction website employees main_business",
            {_WAN: "reg_capital"}, permission="120 points", names_columns=True,
        ),
    )),
    Dataset("market_day", "market", "Every stock on one day, with breadth and extremes", "date", (
        _tushare(
            "daily", _DAY, "ts_code trade_date open high low close pre_close change pct_chg vol amount",
            {"%": "pct_chg", "lots of 100 shares": "vol", "1,000 CNY": "amount"}, "trade_date", "trade_date",
            page_rows=6000, permission="a token", note="Suspended stocks have no row.",
        ),
    ), has_breadth=True),
    Dataset("top_list", "market", "Stocks named for unusual trading (龙虎榜)", "date code", (
        _tushare(
            "top_list", _DAY | _CODE,
            "trade_date ts_code name close pct_change turnover_rate amount l_sell l_buy l_amount net_amount "
            "net_rate amount_rate float_values reason",
            {"%": "pct_change turnover_rate net_rate amount_rate"}, "trade_date", "trade_date",
        ),
    )),
    Dataset("calendar", "market", "Mainland trading days", _RANGE, (
        _baostock("query_trade_dates", _DASHED, "calendar_date is_trading_day", {}, "calendar_date",
                  "calendar_date", numbers_as_text="is_trading_day"),
        _tushare("trade_cal", {"exchange": "SSE"} | _DAYS, "exchange cal_date is_open pretrade_date", {},
                 "cal_date", "cal_date"),
    )),
    Dataset("index_weights", "indices", "Members and their weights, monthly", _OF_CODE, (
        _tushare("index_weight", {"index_code": "{code}"} | _DAYS, "index_code con_code trade_date weight",
                 {"%": "weight"}, "trade_date", code_column="index_code"),
    ), code_type="index", default_days=45),
    Dataset("index_valuation", "indices", "Main indices' daily P/E and P/B, with percentile", _OF_CODE, (
        _tushare(
            "index_dailybasic", _CODE | _DAYS,
            "ts_code trade_date total_mv float_mv total_share float_share free_share turnover_rate "
            "turnover_rate_f pe pe_ttm pb",
            {"CNY": "total_mv float_mv", "shares": "total_share float_share free_share"},
            "trade_date", "trade_date", permission="400 points", ranked="pe_ttm pb", lines="pe_ttm",
        ),
    ), code_type="index", counterpart="valuation"),
    Dataset("stock_industry", "industries", "The regulator's industry of one stock, or of all", "code", (
        _baostock("query_stock_industry", _PREFIXED,
                  "updateDate code code_name industry industryClassification"),
    )),
    Dataset("industry_classes", "industries", "Shenwan's 2021 industries, on three levels", "", (
        _tushare("index_classify", {"src": "SW2021"},
                 "index_code industry_name parent_code level industry_code is_pub"),
    )),
    Dataset("industry_members", "industries", "Stocks by Shenwan industry", "industry code", (
        _tushare(
            "index_member_all", {"l1_code": "{industry}"} | _CODE,
            "l1_code l1_name l2_code l2_name l3_code l3_name ts_code name in_date out_date is_new",
            industry_column="l1_code",
        ),
    )),
    Dataset("fund_profile", "funds", "Company, fees and benchmark", "code!", (
        _tushare(
            "fund_basic", _CODE | {"market": "{fund_market}"},
            "ts_code name management custodian fund_type found_date list_date issue_amount m_fee c_fee "
            "min_amount benchmark status invest_type type market", {_WAN: "min_amount"},
        ),
    ), code_type="fund"),
    Dataset("fund_managers", "funds", "Managers and their terms", "code!", (
        _tushare(
            "fund_manager", _CODE,
            "ts_code ann_date name gender birth_year edu nationality begin_date end_date resume",
            permission="500 points",
        ),
    ), code_type="fund"),
    Dataset("fund_shares", "funds", "Shares outstanding", _OF_CODE, (
        _tushare("fund_share", _CODE | _DAYS, "ts_code trade_date fd_share", {"10,000 shares": "fd_share"},
                 "trade_date", lines="fd_share"),
    ), code_type="fund"),
    Dataset("fund_holdings", "funds", "Stocks held, by quarter", _OF_CODE, (
        _tushare(
            "fund_portfolio", _CODE | _DAYS,
            "ts_code ann_date end_date symbol mkv amount stk_mkv_ratio stk_float_ratio",
            {"CNY": "mkv", "shares": "amount"}, "end_date", "ann_date", permission="5000 points",
        ),
    ), code_type="fund"),
    Dataset("gdp", "macro", "Quarterly GDP, year to date", _RANGE, (
        _tushare(
            "cn_gdp", {"start_q": "{start_quarter}", "end_q": "{end_quarter}"},
            "quarter gdp gdp_yoy pi pi_yoy si si_yoy ti ti_yoy",
            {f"{_YI}, year to date": "gdp pi si ti", "%": "gdp_yoy pi_yoy si_yoy ti_yoy"}, "quarter",
            permission="600 points", lines="gdp_yoy",
        ),
    ), default_days=1095),
    Dataset("cpi", "macro", "Consumer prices: national (nt), urban (town), rural (cnt)", _RANGE, (
        _tushare(
            "cn_cpi", _MONTHS,
            "month nt_val nt_yoy nt_mom nt_accu town_val town_yoy town_mom town_accu cnt_val cnt_yoy cnt_mom "
            "cnt_accu", {"%": "nt_yoy nt_mom town_yoy town_mom cnt_yoy cnt_mom"}, "month",
            permission="600 points", lines="nt_yoy nt_mom",
        ),
    )),
    Dataset("ppi", "macro", "Producer prices: all, means of production (mp), consumer goods (cg)", _RANGE, (
        _tushare("cn_ppi", _MONTHS, f"month {_PPI}", {"%": _PPI}, "month", permission="600 points",
                 names_columns=True, lines="ppi_yoy ppi_mom"),
    )),
    Dataset("pmi", "macro", "Purchasing managers' indices", _RANGE, (
        _tushare(
            "cn_pmi", _MONTHS, "month pmi010000 pmi020100 pmi030000",
            {"manufacturing index": "pmi010000", "non-manufacturing index": "pmi020100",
             "composite index": "pmi030000"}, "month", names_columns=True,
            lines="pmi010000 pmi020100 pmi030000",
        ),
    )),
    Dataset("money_supply", "macro", "M0, M1 and M2", _RANGE, (
        _baostock(
            "query_money_supply_data_month", {"start_date": "{start:%Y-%m}", "end_date": "{end:%Y-%m}"},
            f"statYear statMonth m0Month m1Month m2Month {_MONEY_GROWTH}",
            {_YI: "m0Month m1Month m2Month", "%": _MONEY_GROWTH}, "statYear statMonth",
            numbers_as_text=f"m0Month m1Month m2Month {_MONEY_GROWTH}", lines="m1YOY m2YOY",
        ),
        _tushare(
            "cn_m", _MONTHS, "month m0 m0_yoy m0_mom m1 m1_yoy m1_mom m2 m2_yoy m2_mom",
            {_YI: "m0 m1 m2", "%": "m0_yoy m0_mom m1_yoy m1_mom m2_yoy m2_mom"}, "month",
            permission="600 points", lines="m1_yoy m2_yoy",
        ),
    )),
    Dataset("shibor", "macro", "Interbank rates", _RANGE, (
        _tushare("shibor", _DAYS, f"date {_TENORS}", {"% a year": _TENORS}, "date", "date",
                 permission="120 points", lines="on 3m 1y"),
    )),
    Dataset("lpr", "macro", "Loan prime rates", _RANGE, (
        _tushare("shibor_lpr", _DAYS, "date 1y 5y", {"% a year": "1y 5y"}, "date", "date",
                 permission="120 points", lines="1y 5y"),
    )),
)
# fmt: on

CATALOG = {dataset.name: dataset for dataset in _ENTRIES}


def dataset_named(name: object) -> Dataset:
    found = CATALOG.get(str(name).strip().lower().replace("-", "_"))
    if found is None:
        raise RequestError(unknown_name("dataset", name, CATALOG))
    return found
