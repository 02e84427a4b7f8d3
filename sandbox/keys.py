"""Made-up keys, which the stand-ins accept. A sandbox never sees the user's own."""

MADE_UP_KEYS = {
    "TUSHARE_TOKEN": "made-up-tushare-token",
    "WESTOCK_TOKEN": "made-up-westock-token",
    "WIND_API_KEY": "made-up-wind-key",
}
