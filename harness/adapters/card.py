"""An adapter's model card. It is made to be published, so it holds no path and no training text."""

import json
import re
from pathlib import Path

from harness.adapters.adapter import Adapter, rank_of
from harness.adapters.store import read_adapter, write_record
from harness.backends.names import public_name
from harness.backends.protocol import layer_of
from harness.files import write_text

CARD = "README.md"


def write_card(folder: Path, verdict: str | None = None) -> None:
    """Write the card. A verdict goes into the record too, so that an export carries it."""
    adapter = read_adapter(folder)
    if verdict and adapter.record:
        write_record(folder, adapter.record | {"verdict": verdict})
    write_text(folder / CARD, card(adapter, verdict))


def card(adapter: Adapter, verdict: str | None = None, title: str = "LoRA adapter for") -> str:
    lora, record, base = adapter.lora, adapter.record, public_name(adapter.base)
    places = [layer_of(module) for module in lora.modules]
    keys = ", ".join(sorted({key.rpartition(".")[2] for _, key in places}))
    verdict = verdict or record.get("verdict")
    if verdict and record.get("holdout_verified") is False:
        verdict += " (the holdout was declared, not verified)"
    facts = {
        "Base": base,
        "Base revision": record.get("base", {}).get("revision"),
        "Base quantization": record.get("base", {}).get("quantization"),
        "LoRA": f"rank {rank_of(lora)}, scale {lora.scale:g} (alpha {lora.scale * rank_of(lora):g}), "
        f"dropout {lora.dropout:g}, on {keys} of layers {lora.first_layer} to {max(places)[0]}",
        "Data hash": record.get("data_hash"),
        "Verdict": verdict or "not judged",
    }
    header = ["---", *[f"base_model: {json.dumps(base)}"] * ("/" in base), "tags: [lora]", "---"]
    lines = [*header, "", f"# {title} {base}", ""]
    lines += [f"- **{label}:** {value or 'not recorded'}" for label, value in facts.items()]
    if settings := _settings(record.get("recipe") or {}):
        lines += ["", "## Recipe", "", "```toml", *settings, "```"]
    return "\n".join(lines) + "\n"


def _settings(table: dict[str, object], prefix: str = "") -> list[str]:
    """The numbers, switches and lower-case keywords of a recipe. Its paths and prose stay out."""
    lines = []
    for key, value in table.items():
        if isinstance(value, dict):
            lines += _settings(value, f"{prefix}{key}.")
        elif all(_is_plain(item) for item in (value if isinstance(value, list) else [value])):
            lines.append(f"{prefix}{key} = {json.dumps(value)}")
    return lines


def _is_plain(value: object) -> bool:
    return isinstance(value, int | float) or (isinstance(value, str) and bool(re.fullmatch(r"[a-z0-9_.]+", value)))
