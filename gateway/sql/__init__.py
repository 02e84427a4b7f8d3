"""Running read-only SQL over snapshots and linked tables, in a process of its own."""
