"""Any other architecture: one sequence at a time, through the network's own forward pass."""

import inspect
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from transformers import DynamicCache


def last_logits(network: nn.Module, tokens: Sequence[int], count: int, cache: DynamicCache | None = None) -> Tensor:
    """The logits of the last `count` tokens. With a cache, the tokens go on from it and are appended to it."""
    accepted = inspect.signature(network.forward).parameters  # A repository's own code may name these otherwise.
    options = {"logits_to_keep": count} if "logits_to_keep" in accepted else {}
    if cache is not None:
        options["cache" if "cache" in accepted else "past_key_values"] = cache
    ids = torch.tensor([list(tokens)], device=network.device)
    return network(input_ids=ids, use_cache=cache is not None, **options).logits[0, -count:]
