"""Every provider that is installed."""

from importlib.metadata import entry_points

from ..contracts.errors import SettingsError
from .akshare import Akshare
from .baostock import Baostock
from .base import Provider
from .chinamoney import Chinamoney
from .cninfo import Cninfo
from .csindex import Csindex
from .eastmoney import Eastmoney
from .ecb import Ecb
from .hkex import Hkex
from .huatai import Huatai
from .nasdaq import Nasdaq
from .sec import Sec
from .sina import Sina
from .southern import Southern
from .tencent import Tencent
from .tushare import Tushare
from .westock import Westock
from .wind import Wind
from .yfinance import Yfinance

BUILT_IN: tuple[type[Provider], ...] = (
    Csindex,
    Huatai,
    Southern,
    Westock,
    Baostock,
    Eastmoney,
    Tushare,
    Tencent,
    Yfinance,
    Akshare,
    Wind,
    Cninfo,
    Sina,
    Chinamoney,
    Ecb,
    Hkex,
    Nasdaq,
    Sec,
)


def installed_providers() -> list[type[Provider]]:
    providers = list(BUILT_IN)
    for entry in sorted(entry_points(group="crossquote.providers"), key=lambda entry: entry.name):
        problem = f"The provider plug-in '{entry.name}' ({entry.value})"
        try:
            provider = entry.load()
        except Exception as error:
            raise SettingsError(f"{problem} failed to load: {error!r}. Repair or uninstall it.") from error
        if not (isinstance(provider, type) and issubclass(provider, Provider)):
            raise SettingsError(f"{problem} is not a subclass of Provider. Repair or uninstall it.")
        if missing := [name for name in ("name", "upstream", "pace") if not hasattr(provider, name)]:
            raise SettingsError(f"{problem} does not declare `{missing[0]}`. Repair or uninstall it.")
        if any(provider.name == other.name for other in providers):
            raise SettingsError(f"{problem} takes the name '{provider.name}', which is in use. Rename it.")
        providers.append(provider)
    return providers
