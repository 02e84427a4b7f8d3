"""Tushare's tables for datasets and financial statements. Each needs a made-up twin in the sandbox."""

from functools import partial
from typing import Any

from ..contracts.answer import Preview
from ..contracts.datasets import Statement, Table
from .datasets import DIVIDEND_NOTE, STANDARD
from .market import member_table, stock_tables

_CODE = {"ts_code": "{code}"}
_DAYS = {"start_date": "{start:%Y%m%d}", "end_date": "{end:%Y%m%d}"}
_MONTHS = {"start_m": "{start:%Y%m}", "end_m": "{end:%Y%m}"}
_DAY = {"trade_date": "{date:%Y%m%d}"}
_WAN, _YI = "10,000 CNY", "100 million CNY"
_FLOWS = [f"{side}_{size}" for size in ("sm", "md", "lg", "elg") for side in ("buy", "sell")] + ["net_mf"]
_PPI = "ppi_yoy ppi_mp_yoy ppi_cg_yoy ppi_mom ppi_mp_mom ppi_cg_mom ppi_accu"
_TENORS = "on 1w 2w 1m 3m 6m 9m 1y"


def _table(dataset: str, *given: Any, **options: Any) -> Table:
    usual: dict[str, Any] = {"permission": "2000 points", "code_column": "ts_code"}
    return Table(STANDARD[dataset], *given, **usual | options)


# fmt: off
TABLES = (
    _table(
        "valuation", "daily_basic", _CODE | _DAYS,
        "ts_code trade_date close turnover_rate turnover_rate_f volume_ratio pe pe_ttm pb ps ps_ttm "
        "dv_ratio dv_ttm total_share float_share free_share total_mv circ_mv",
        {"%": "turnover_rate turnover_rate_f dv_ratio dv_ttm", _WAN: "total_mv circ_mv",
         "10,000 shares": "total_share float_share free_share"},
        "trade_date", "trade_date", page_rows=5000, ranked="pe_ttm pb ps_ttm", lines="pe_ttm",
        daily={"trading_days": "trade_date"}, note="P/E is null on a loss.",
    ),
    _table(
        "money_flow", "moneyflow", _CODE | _DAYS,
        "ts_code trade_date " + " ".join(f"{flow}_vol {flow}_amount" for flow in _FLOWS),
        {"lots of 100 shares": " ".join(f"{flow}_vol" for flow in _FLOWS),
         _WAN: " ".join(f"{flow}_amount" for flow in _FLOWS)},
        "trade_date", "trade_date", page_rows=5000, bars="net_mf_amount",
        daily={"trading_days": "trade_date"},
    ),
    _table(
        "minute_bars", "stk_mins",
        _CODE | {"freq": "{frequency}min", "start_date": "{start} 00:00:00",
                 "end_date": "{end} 23:59:59"},
        "ts_code trade_time close open high low vol amount", {"shares": "vol", "CNY": "amount"},
        "trade_time", "trade_time", page_rows=8000, permission="a separate permission",
        daily={"trading_days": "trade_time"},
    ),
    _table(
        "forecasts", "forecast", _CODE | _DAYS,
        "ts_code ann_date end_date type p_change_min p_change_max net_profit_min net_profit_max "
        "last_parent_net first_ann_date summary change_reason",
        {"%": "p_change_min p_change_max", _WAN: "net_profit_min net_profit_max"}, "ann_date", "ann_date",
    ),
    _table(
        "express_reports", "express", _CODE | _DAYS,
        "ts_code ann_date end_date revenue operate_profit total_profit n_income total_assets "
        "total_hldr_eqy_exc_min_int diluted_eps diluted_roe yoy_net_profit bps perf_summary",
        {"CNY": "revenue operate_profit total_profit n_income total_assets total_hldr_eqy_exc_min_int "
         "diluted_eps", "%": "diluted_roe"}, "ann_date", "ann_date",
    ),
    _table(
        "dividends", "dividend", _CODE,
        "ts_code end_date ann_date div_proc stk_div stk_bo_rate stk_co_rate cash_div cash_div_tax "
        "record_date ex_date pay_date div_listdate imp_ann_date",
        {"CNY a share, after tax": "cash_div", "CNY a share, before tax": "cash_div_tax",
         "shares a share": "stk_div stk_bo_rate stk_co_rate"}, "ex_date", "imp_ann_date",
        note=f"{DIVIDEND_NOTE} A dividend has a row for each stage (div_proc): do not add them up.",
    ),
    _table(
        "company_profile", "stock_company", _CODE,
        "ts_code com_name exchange chairman manager secretary reg_capital setup_date province city "
        "introduction website employees main_business",
        {_WAN: "reg_capital"}, permission="120 points", names_columns=True,
    ),
    _table(
        "market_day",
        "daily", _DAY, "ts_code trade_date open high low close pre_close change pct_chg vol amount",
        {"%": "pct_chg", "lots of 100 shares": "vol", "1,000 CNY": "amount"}, "trade_date", "trade_date",
        page_rows=6000, permission="a token", note="Suspended stocks have no row.",
        change_column="pct_chg", preview=Preview("amount"),
    ),
    _table(
        "top_list", "top_list", _DAY | _CODE,
        "trade_date ts_code name close pct_change turnover_rate amount l_sell l_buy l_amount net_amount "
        "net_rate amount_rate float_values reason",
        {"%": "pct_change turnover_rate net_rate amount_rate"}, "trade_date", "trade_date",
        preview=Preview("net_amount", 10),
    ),
    # moneyflow_ind_dc is not used: Eastmoney's industries mix three levels, which overlap and are not marked.
    _table(
        "sector_money_flow", "moneyflow_ind_ths", _DAY,
        "trade_date ts_code industry lead_stock close pct_change company_num pct_change_stock close_price "
        "net_buy_amount net_sell_amount net_amount",
        {_YI: "net_amount", "%": "pct_change pct_change_stock"}, "trade_date", "trade_date", page_rows=5000,
        permission="6000 points", bars="net_amount", named_by="industry",
        preview=Preview("net_amount", 10, latest="trade_date", whole_up_to=20),
        note="The industries are Tonghuashun's. Go by net_amount: net_buy_amount less net_sell_amount "
        "does not give it in Tushare's own example.",
    ),
    _table(
        "calendar", "trade_cal", {"exchange": "SSE"} | _DAYS, "exchange cal_date is_open pretrade_date", {},
        "cal_date", "cal_date", daily={"every_day": "cal_date"},
    ),
    *stock_tables("stock_basic", "Beijing is included.", permission="2000 points", page_rows=20_000),
    member_table("index_weight", "The lists are monthly, and have no names.", permission="2000 points"),
    _table(
        "index_weights",
        "index_weight", {"index_code": "{code}"} | _DAYS, "index_code con_code trade_date weight",
        {"%": "weight"}, "trade_date", code_column="index_code", named_by="con_code",
        bars="weight", preview=Preview("weight", 10, latest="trade_date"),
    ),
    _table(
        "index_valuation", "index_dailybasic", _CODE | _DAYS,
        "ts_code trade_date total_mv float_mv total_share float_share free_share turnover_rate "
        "turnover_rate_f pe pe_ttm pb",
        {"CNY": "total_mv float_mv", "shares": "total_share float_share free_share"},
        "trade_date", "trade_date", permission="400 points", ranked="pe_ttm pb", lines="pe_ttm",
        daily={"trading_days": "trade_date"},
    ),
    _table(
        "industry_classes", "index_classify", {"src": "SW2021"},
        "index_code industry_name parent_code level industry_code is_pub",
        preview=Preview(rows=10, first=True),
    ),
    _table(
        "industry_members", "index_member_all", {"l1_code": "{industry}"} | _CODE,
        "l1_code l1_name l2_code l2_name l3_code l3_name ts_code name in_date out_date is_new",
        industry_column="l1_code",
    ),
    _table(
        "fund_profile", "fund_basic", _CODE,
        "ts_code name management custodian fund_type found_date list_date issue_amount m_fee c_fee "
        "min_amount benchmark status invest_type type market", {_WAN: "min_amount"},
    ),
    _table(
        "fund_managers", "fund_manager", _CODE,
        "ts_code ann_date name gender birth_year edu nationality begin_date end_date resume",
        permission="500 points",
    ),
    _table(
        "fund_shares",
        "fund_share", _CODE | _DAYS, "ts_code trade_date fd_share", {"10,000 shares": "fd_share"},
        "trade_date", lines="fd_share",
    ),
    _table(
        "fund_holdings", "fund_portfolio", _CODE | _DAYS,
        "ts_code ann_date end_date symbol mkv amount stk_mkv_ratio stk_float_ratio",
        {"CNY": "mkv", "shares": "amount"}, "end_date", "ann_date", permission="5000 points",
        preview=Preview("mkv", 10, latest="end_date"),
    ),
    _table(
        "gdp", "cn_gdp", {"start_q": "{start_quarter}", "end_q": "{end_quarter}"},
        "quarter gdp gdp_yoy pi pi_yoy si si_yoy ti ti_yoy",
        {f"{_YI}, year to date": "gdp pi si ti", "%": "gdp_yoy pi_yoy si_yoy ti_yoy"}, "quarter",
        permission="600 points", lines="gdp_yoy", months_apart=3,
    ),
    _table(
        "cpi", "cn_cpi", _MONTHS,
        "month nt_val nt_yoy nt_mom nt_accu town_val town_yoy town_mom town_accu cnt_val cnt_yoy cnt_mom "
        "cnt_accu", {"%": "nt_yoy nt_mom town_yoy town_mom cnt_yoy cnt_mom"}, "month",
        permission="600 points", lines="nt_yoy nt_mom", months_apart=1,
    ),
    _table(
        "ppi", "cn_ppi", _MONTHS, f"month {_PPI}", {"%": _PPI}, "month", permission="600 points",
        names_columns=True, lines="ppi_yoy ppi_mom", months_apart=1,
    ),
    _table(
        "pmi", "cn_pmi", _MONTHS, "month pmi010000 pmi020100 pmi030000",
        {"manufacturing index": "pmi010000", "non-manufacturing index": "pmi020100",
         "composite index": "pmi030000"}, "month", names_columns=True,
        lines="pmi010000 pmi020100 pmi030000", months_apart=1,
    ),
    _table(
        "money_supply", "cn_m", _MONTHS, "month m0 m0_yoy m0_mom m1 m1_yoy m1_mom m2 m2_yoy m2_mom",
        {_YI: "m0 m1 m2", "%": "m0_yoy m0_mom m1_yoy m1_mom m2_yoy m2_mom"}, "month",
        permission="600 points", lines="m1_yoy m2_yoy", months_apart=1,
    ),
    _table(
        "shibor", "shibor", _DAYS, f"date {_TENORS}", {"% a year": _TENORS}, "date", "date",
        permission="120 points", lines="on 3m 1y", daily={"trading_days": _TENORS},
    ),
    _table(
        "lpr", "shibor_lpr", _DAYS, "date 1y 5y", {"% a year": "1y 5y"}, "date", "date",
        permission="120 points", lines="1y 5y", months_apart=1,
    ),
)
# fmt: on

# Named in full because update_flag, which tells versions apart, comes only on request.
_INDICATORS = """
ts_code ann_date end_date eps dt_eps total_revenue_ps revenue_ps capital_rese_ps surplus_rese_ps
undist_profit_ps extra_item profit_dedt gross_margin current_ratio quick_ratio cash_ratio invturn_days
arturn_days inv_turn ar_turn ca_turn fa_turn assets_turn op_income valuechange_income interst_income daa
ebit ebitda fcff fcfe current_exint noncurrent_exint interestdebt netdebt tangible_asset working_capital
networking_capital invest_capital retained_earnings diluted2_eps bps ocfps retainedps cfps ebit_ps
fcff_ps fcfe_ps netprofit_margin grossprofit_margin cogs_of_sales expense_of_sales profit_to_gr
saleexp_to_gr adminexp_of_gr finaexp_of_gr impai_ttm gc_of_gr op_of_gr ebit_of_gr roe roe_waa roe_dt roa
npta roic roe_yearly roa2_yearly roe_avg opincome_of_ebt investincome_of_ebt n_op_profit_of_ebt
tax_to_ebt dtprofit_to_profit salescash_to_or ocf_to_or ocf_to_opincome capitalized_to_da debt_to_assets
assets_to_eqt dp_assets_to_eqt ca_to_assets nca_to_assets tbassets_to_totalassets int_to_talcap
eqt_to_talcapital currentdebt_to_debt longdeb_to_debt ocf_to_shortdebt debt_to_eqt eqt_to_debt
eqt_to_interestdebt tangibleasset_to_debt tangasset_to_intdebt tangibleasset_to_netdebt ocf_to_debt
ocf_to_interestdebt ocf_to_netdebt ebit_to_interest longdebt_to_workingcapital ebitda_to_debt turn_days
roa_yearly roa_dp fixed_assets profit_prefin_exp non_op_profit op_to_ebt nop_to_ebt ocf_to_profit
cash_to_liqdebt cash_to_liqdebt_withinterest op_to_liqdebt op_to_debt roic_yearly total_fa_trun
profit_to_op q_opincome q_investincome q_dtprofit q_eps q_netprofit_margin q_gsprofit_margin
q_exp_to_sales q_profit_to_gr q_saleexp_to_gr q_adminexp_to_gr q_finaexp_to_gr q_impair_to_gr_ttm
q_gc_to_gr q_op_to_gr q_roe q_dt_roe q_npta q_opincome_to_ebt q_investincome_to_ebt q_dtprofit_to_profit
q_salescash_to_or q_ocf_to_sales q_ocf_to_or basic_eps_yoy dt_eps_yoy cfps_yoy op_yoy ebt_yoy
netprofit_yoy dt_netprofit_yoy ocf_yoy roe_yoy bps_yoy assets_yoy eqt_yoy tr_yoy or_yoy q_gr_yoy q_gr_qoq
q_sales_yoy q_sales_qoq q_op_yoy q_op_qoq q_profit_yoy q_profit_qoq q_netprofit_yoy q_netprofit_qoq
equity_yoy rd_exp update_flag
"""
_PERCENT = "roe roe_waa roe_dt roa roic grossprofit_margin netprofit_margin debt_to_assets"
_AMOUNTS = "gross_margin extra_item profit_dedt ebit ebitda fcff fcfe netdebt"
_LABELS = "ts_code ann_date f_ann_date end_date report_type comp_type end_type update_flag"
# The report, later comparatives, and the figures from before a change. Date arguments would hide versions.
_EVERY_VERSION = tuple(_CODE | {"report_type": kind} for kind in ("1", "4", "5"))


def _is_per_share(field: str) -> bool:
    return field.endswith(("eps", "_ps")) or field in ("bps", "ocfps", "cfps", "retainedps")


def _report_unit(field: str) -> str | None:
    if field in _LABELS.split():
        return None
    return "CNY per share" if _is_per_share(field) else "shares" if field == "total_share" else "CNY"


def _indicator_unit(field: str) -> str | None:
    if _is_per_share(field):
        return "CNY per share"
    if field in _PERCENT.split() or field.endswith(("_yoy", "_qoq")):
        return "percent"
    return "CNY" if field in _AMOUNTS.split() else None


_NEEDS = "Tushare's statements need TUSHARE_TOKEN and 2,000 points. `indicators` needs no key."
_statement = partial(Statement, code_column="ts_code", page_rows=100, needs=_NEEDS)

_INCOME = "total_revenue revenue oper_cost operate_profit total_profit n_income n_income_attr_p basic_eps"
_BALANCE = (
    "total_assets total_liab total_hldr_eqy_exc_min_int money_cap total_cur_assets total_cur_liab total_share"
)
_CASH = "n_cashflow_act n_cashflow_inv_act n_cash_flows_fnc_act c_pay_acq_const_fiolta c_cash_equ_end_period"
_RATIOS = "eps bps ocfps roe grossprofit_margin netprofit_margin debt_to_assets or_yoy netprofit_yoy"
STATEMENTS = (
    _statement("income", "income", _EVERY_VERSION, _INCOME, _report_unit),
    _statement("balance", "balancesheet", _EVERY_VERSION, _BALANCE, _report_unit),
    _statement("cashflow", "cashflow", _EVERY_VERSION, _CASH, _report_unit),
    _statement("indicators", "fina_indicator", (_CODE,), _RATIOS, _indicator_unit, fields=_INDICATORS),
)
