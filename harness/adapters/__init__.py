"""Adapters on disk: ours, stock mlx-lm's and PEFT's. Ours are mlx-lm's, with a record of their training beside them."""
