"""Each vendor's provider: what it declares, how it asks, and how it parses.

- `base` has the interface, and `registry` lists the providers. A provider can do more by mixing in a class
  from `quoting`, `listing`, `market`, `tabular`, `funds`, `filings`, `rates` or `wordings`.
- A vendor's modules begin with its name. Yahoo's are `yfinance` and `yahoo_prices`.
- `datasets`, `macro_series` and `catalog` name the datasets that providers have tables for.
- The rest are helpers for reading replies, of which `parsing` is the first to know.
"""

from .base import Provider, ProviderSettings, Toolkit

__all__ = ["Provider", "ProviderSettings", "Toolkit"]
