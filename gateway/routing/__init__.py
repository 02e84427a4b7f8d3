"""How vendors are asked: in tiers, at their pace, once for identical reads, and under one deadline."""
