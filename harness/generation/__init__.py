"""Greedy decoding and its guards, for every backend."""
