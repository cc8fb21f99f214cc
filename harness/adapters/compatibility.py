"""Whether an adapter belongs on a base model. On the wrong one it loads, runs and means nothing."""

import re
from pathlib import Path

from harness.adapters.adapter import Adapter, read_object, shape_of
from harness.backends.handle import ModelHandle
from harness.backends.hub import locate
from harness.backends.names import identity, public_name
from harness.backends.protocol import Precision
from harness.errors import HarnessError

FOUR_BITS = re.compile(r"(?<![a-z0-9])(4-?bits?|[nf][fp]4|int4|q4|awq|gptq)(?![a-z0-9])", re.I)


def trained_precision(adapter: Adapter) -> Precision:
    """How to load the base so that it is what the adapter was trained on.

    Ours record it. mlx-lm trains on a base as it is stored, and so does PEFT unless its files say otherwise.
    """
    if recorded := adapter.record.get("base", {}).get("quantization"):
        return "4bit" if FOUR_BITS.search(recorded) else "full"
    if (path := Path(adapter.base, "config.json")).is_file() and adapter.base:
        config = read_object(path)
        packing = config.get("quantization") or config.get("quantization_config") or {}
        stored = packing.get("bits") == 4 or packing.get("load_in_4bit")
    else:
        stored = FOUR_BITS.search(public_name(adapter.base))
    return "4bit" if stored or adapter.four_bit else "full"


def check_base(adapter: Adapter, base: ModelHandle, any_base: bool = False) -> list[str]:
    """Refuse the wrong base, and return what the user should know about a right one. Shapes must always fit."""
    notices = check_name(adapter, base, any_base)
    linears = base.model.linears()
    for module in adapter.lora.modules:
        if linears.get(module) != (shape := shape_of(adapter.lora, module)):
            found = "has {} by {}".format(*linears[module]) if module in linears else "has no such module"
            raise HarnessError(
                f"{adapter.folder}: its {module} is {shape[0]} by {shape[1]}, and {base.name} {found}. "
                "Set the arm's `model` to the model that it was trained on."
            )
    adapter.require_complete(linears)
    trained, used = adapter.record.get("base", {}).get("quantization"), base.model.quantization
    if trained is None and not (adapter.base == base.name and "quantization" in base.checkpoint.config):
        notices.append(f"{adapter.folder} does not record how its base was quantized. Here it is: {used}.")
    elif trained not in (None, used):
        notices.append(
            f"{adapter.folder} was trained on a base that is quantized differently (then: {trained}; now: {used}), "
            "so its answers can differ."
        )
    return notices


def check_name(adapter: Adapter, base: ModelHandle, any_base: bool = False) -> list[str]:
    """The part of `check_base` that needs no weights."""
    revision = adapter.record.get("base", {}).get("revision")
    if not (revision or base.checkpoint.on_hub) and adapter.base and Path(adapter.base, "config.json").is_file():
        revision = locate(adapter.base).revision(base.cache)
    if revision == base.revision:
        return []
    same_name = public_name(adapter.base) == public_name(base.name)
    if not adapter.base:
        fault = f"does not name its base model, so it may not belong on {base.name}"
    elif identity(adapter.base) != identity(base.name):
        fault = f"was trained on {adapter.base}, not on {base.name}"
    elif revision and same_name and "/" not in public_name(base.name):
        fault = f"was trained on {adapter.base}, whose files differ from those now in {base.name}"
    elif revision and same_name and base.checkpoint.on_hub and re.fullmatch("[0-9a-f]{40}", revision):
        return [f"{adapter.folder} was trained on another revision of its base: {base.name}@{revision}."]
    else:
        return [] if same_name else [f"{adapter.folder} was trained on {adapter.base}; taking {base.name} for a copy."]
    if any_base:
        return [f"{adapter.folder} {fault}; `any_base` allows it."]
    raise HarnessError(
        f"{adapter.folder}: the adapter {fault}. Set the arm's `model` to the model that it was trained on, "
        "or set `any_base = true` if the two are the same model."
    )
