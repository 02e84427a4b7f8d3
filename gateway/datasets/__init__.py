"""Vendors' tables as they come: fundamentals, and a catalog of datasets."""
