"""Finding instruments by name."""
