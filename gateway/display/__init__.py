"""Answers as words and as CSV, for every shell."""
