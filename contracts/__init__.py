"""This package holds the types that all others share: instruments, requests, series, answers and outcomes."""
