"""The types that every other folder speaks: instruments, requests, series, answers and outcomes."""
