"""Lists the main figures of US statements, and the concepts under which companies file them."""

from typing import NamedTuple


class MainFigure(NamedTuple):
    name: str
    concepts: tuple[str, ...]  # the closest in meaning first
    is_per_share: bool = False

    def unit(self, currency: str) -> str:
        return f"{currency}/shares" if self.is_per_share else currency


def _figure(name: str, gaap: str, ifrs: str, *, is_per_share: bool = False) -> MainFigure:
    concepts = [f"us-gaap:{one}" for one in gaap.split()] + [f"ifrs-full:{one}" for one in ifrs.split()]
    return MainFigure(name, tuple(concepts), is_per_share)


def _cash_flow(activity: str, other_ifrs: str = "") -> MainFigure:
    gaap = f"NetCashProvidedByUsedIn{activity}Activities"
    ifrs = f"CashFlowsFromUsedIn{activity}Activities {other_ifrs}"
    return _figure(f"{activity.lower()}_cash_flow", f"{gaap} {gaap}ContinuingOperations", ifrs)


NET_INCOME = _figure(
    "net_income", "NetIncomeLoss ProfitLoss", "ProfitLossAttributableToOwnersOfParent ProfitLoss"
)
EPS = _figure(
    "eps_diluted",
    "EarningsPerShareDiluted EarningsPerShareBasicAndDiluted",
    "DilutedEarningsLossPerShare BasicAndDilutedEarningsLossPerShare",
    is_per_share=True,
)
ASSETS = _figure("total_assets", "Assets", "Assets")

MAIN_FIGURES = {
    "income": (
        _figure(
            "revenue",
            "Revenues RevenuesNetOfInterestExpense RevenueFromContractWithCustomerExcludingAssessedTax "
            "RevenueFromContractWithCustomerIncludingAssessedTax SalesRevenueNet",
            "Revenue RevenueFromContractsWithCustomers",
        ),
        _figure("gross_profit", "GrossProfit", "GrossProfit"),
        _figure("operating_income", "OperatingIncomeLoss", "ProfitLossFromOperatingActivities"),
        NET_INCOME,
        EPS,
    ),
    "balance": (
        ASSETS,
        _figure("total_liabilities", "Liabilities", "Liabilities"),
        _figure(
            "equity",
            "StockholdersEquity StockholdersEquityIncludingPortionAttributableToNoncontrollingInterest",
            "EquityAttributableToOwnersOfParent Equity",
        ),
        _figure("cash", "CashAndCashEquivalentsAtCarryingValue", "CashAndCashEquivalents"),
    ),
    "cashflow": (
        _cash_flow("Operating", "CashFlowsFromUsedInOperations"),
        _cash_flow("Investing"),
        _cash_flow("Financing"),
        _figure(
            "capex",
            "PaymentsToAcquirePropertyPlantAndEquipment PaymentsToAcquireProductiveAssets",
            "PurchaseOfPropertyPlantAndEquipmentClassifiedAsInvestingActivities",
        ),
    ),
}
BY_NAME = {figure.name: figure for figures in MAIN_FIGURES.values() for figure in figures}
