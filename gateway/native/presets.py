"""Ready-made mounts. Each admits only tools that read."""

from typing import Any

_WIND_SERVERS = {
    "wind_stock": "stock_data",
    "wind_fund": "fund_data",
    "wind_index": "index_data",
    "wind_bond": "bond_data",
    "wind_docs": "financial_docs",
    "wind_economy": "economic_data",
    "wind_analytics": "analytics_data",
}

PRESETS: dict[str, dict[str, Any]] = {
    "westock": {
        "url": "https://stockbuddy.qq.com/cgi/cgi-bin/openai/mcp/mcp",
        "oauth": True,
        "token_env": "WESTOCK_TOKEN",
        "tools": ["data_*", "tool_*"],  # not portfolio_*, which changes the user's account
    },
    **{
        name: {
            "url": f"https://mcp.wind.com.cn/vserver_{server}/mcp/",
            "token_env": "WIND_API_KEY",
            "tools": ["get_*", "search_*", "natural_language_get_*"],
        }
        for name, server in _WIND_SERVERS.items()
    },
    "tushare": {
        "url": "https://api.tushare.pro/mcp/?token={token}",
        "token_env": "TUSHARE_TOKEN",
        # Its tools take the names of its APIs, of which those that start with p_ keep the user's portfolios.
        "tools": ["*", "!p_*"],
    },
}
