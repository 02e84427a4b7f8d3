"""This package asks vendors: in tiers, at their pace, once for identical reads, and under one deadline."""
