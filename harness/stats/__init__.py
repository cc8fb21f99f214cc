"""Rates, paired tests and the verdict."""
