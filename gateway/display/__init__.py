"""Answers as words, tables and CSV, for every shell."""
