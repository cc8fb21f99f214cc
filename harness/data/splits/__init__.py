"""Holding out whole topics, and the proof that nothing of them is in training."""
