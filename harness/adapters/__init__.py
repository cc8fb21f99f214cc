"""Adapters on disk: ours, stock mlx-lm's and PEFT's. Ours are mlx-lm's, with a record of their training beside them."""

from harness.adapters.adapter import Adapter
from harness.adapters.card import write_card
from harness.adapters.compatibility import check_base
from harness.adapters.store import read_adapter, write_adapter

__all__ = ["Adapter", "check_base", "read_adapter", "write_adapter", "write_card"]
