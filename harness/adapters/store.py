"""Write our adapters, and read anyone's."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.adapters import mlx_layout, peft_layout
from harness.adapters.adapter import CONFIG, Adapter, read_object
from harness.backends.handle import ModelHandle
from harness.backends.protocol import STEM, Lora, text_layers
from harness.errors import HarnessError
from harness.files import write_json

FORMAT = 1
RECORD = "training.json"


def write_adapter(folder: Path, lora: Lora, base: ModelHandle, record: dict[str, Any]) -> None:
    """Write what stock mlx-lm loads, and last the record, which marks the adapter as finished."""
    trained_on = {"name": base.name, "revision": base.revision, "quantization": base.model.quantization}
    mlx_layout.write(folder, lora, base)
    write_record(folder, record | {"base": trained_on})


def write_record(folder: Path, record: dict[str, Any]) -> None:
    """Bind the record to the adapter that now lies in the folder."""
    write_json(folder / RECORD, record | {"format": FORMAT, "weights_hash": _stored_digest(_read_layout(folder))})


def read_adapter(folder: Path) -> Adapter:
    adapter, path = _read_layout(folder), folder / RECORD
    if not path.is_file():
        return adapter
    record = read_object(path)
    if isinstance(version := record.get("format"), int) and version > FORMAT:
        raise HarnessError(f"{path}: adapter format {version} is newer than this harness reads. Upgrade harness.")
    if record.get("weights_hash") != _stored_digest(adapter):
        raise HarnessError(
            f"{path}: describes other weights than those beside it, which were changed or damaged since. "
            f"Train again, or delete {RECORD} to use them as an adapter of unknown training."
        )
    return replace(adapter, base=record.get("base", {}).get("name", adapter.base), record=record)


def _stored_digest(adapter: Adapter) -> str:
    return adapter.lora.under(adapter.stem).digest()


def _read_layout(folder: Path) -> Adapter:
    path = folder / CONFIG
    if not path.is_file():
        raise HarnessError(f"{folder}: not an adapter. Name the folder that holds {CONFIG} and the weights.")
    config = read_object(path)
    try:
        adapter = (peft_layout if "peft_type" in config else mlx_layout).read(folder, config)
        adapter = replace(adapter, lora=adapter.lora.under(STEM), stem=text_layers(adapter.lora.weights)[0])
        adapter.require_complete(adapter.lora.modules)  # Only the base tells what it lacks: layers may differ.
    except KeyError as key:
        raise HarnessError(f"{path}: has no {key}. Restore the file that mlx-lm or PEFT wrote.") from None
    except (TypeError, ValueError, AttributeError, ArithmeticError, re.error) as error:
        raise HarnessError(f"{path}: a setting is wrong ({error}). Restore the file that its trainer wrote.") from None
    return adapter
