"""Read-only SQL over snapshots and the tables that answers point to."""
