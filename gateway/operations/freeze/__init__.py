"""Reading from vendors into a new snapshot. The `snapshot` commands do this, so it is no `OPERATION`."""
