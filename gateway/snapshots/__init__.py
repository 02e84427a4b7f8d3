"""Frozen, checkable data for backtests."""
