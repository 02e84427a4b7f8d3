"""Made-up datasets, by the name of the vendor's API."""

from .made_up_tables import BaostockTable, TushareTable

TUSHARE_TABLES: dict[str, TushareTable] = {}
BAOSTOCK_TABLES: dict[str, BaostockTable] = {}
