"""Generating answers, for every backend."""
