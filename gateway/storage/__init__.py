"""What outlives a read: cached readings, and what has been learnt about vendors."""
