"""Grounded decoding."""
