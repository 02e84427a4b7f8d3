"""This package keeps what outlives a read: the cache, and what has been learnt about vendors."""
