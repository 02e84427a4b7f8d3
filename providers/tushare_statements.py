"""Tushare's financial statements: their usual fields, and their units."""

from functools import partial

from ..contracts.datasets import Statement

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
_CODE = {"ts_code": "{code}"}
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
