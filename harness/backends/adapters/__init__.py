"""Adapters on disk: ours, stock mlx-lm's and PEFT's. Ours are mlx-lm's, with a record of their training beside them."""

from harness.backends.adapters.adapter import Adapter
from harness.backends.adapters.card import write_card
from harness.backends.adapters.fit import check_base
from harness.backends.adapters.store import read_adapter, write_adapter

__all__ = ["Adapter", "check_base", "read_adapter", "write_adapter", "write_card"]
