"""Latest quotes, asked for once or watched."""
