"""This package holds the rules of a read as pure functions, without I/O or a clock."""
