"""The rules of a read, as pure functions: no I/O and no clock."""
