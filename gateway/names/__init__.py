"""Which instrument a name or code means, and the lists of names that say so."""
