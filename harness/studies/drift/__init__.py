"""Drift: how the faults of a dated production log move from period to period."""
