"""Export an adapter for mlx-lm, PEFT or llama.cpp, or fused into its base. The folder appears whole, or not at all."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

from harness.adapters import mlx_layout, peft_layout
from harness.adapters.adapter import Adapter
from harness.adapters.card import CARD, card
from harness.adapters.compatibility import check_base, check_name
from harness.adapters.fused import fuse
from harness.adapters.gguf import write_gguf
from harness.adapters.gguf.metadata import architecture
from harness.adapters.store import read_adapter, write_record
from harness.backends import installed, select
from harness.backends.handle import ModelHandle
from harness.backends.names import SNAPSHOT, original, public_name
from harness.cache import default_folder
from harness.data.case import Case
from harness.errors import HarnessError
from harness.files import exclusive, write_text

Format = Literal["mlx", "peft", "fused", "gguf"]
MLX_PACKING, TORCH_PACKING = "mlx ", "nf4"


def export_adapter(
    folder: Path,
    format: Format,
    out: Path,
    *,
    model: str | None = None,
    backend: str = "auto",
    any_base: bool = False,
    float32: bool = False,
    trust_remote_code: bool = False,
    merge: bool | None = None,
    system: str | None = None,
    rows: Sequence[Case] = (),
) -> list[str]:
    """Write the new folder `out`, and return what the user should know of it. `rows` are the training rows."""
    adapter = read_adapter(folder)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise HarnessError(f"{out}: is not empty, and an export overwrites nothing. Name a new folder.")
    if float32 and format != "fused":
        raise HarnessError("--float32 is for --format fused; an adapter is always written in float32.")
    if format != "gguf" and (merge, system) != (None, None):
        raise HarnessError("--merge and --system are for the Modelfile of --format gguf.")
    if not (name := model or adapter.base):
        raise HarnessError(f"{folder}: the adapter does not name its base model. Pass --model and --any-base.")
    if not model and SNAPSHOT.search(name) and not Path(name).is_dir():
        name = public_name(name)
    with _whole_folder(out.resolve()) as partial:
        if format == "peft" and not model and adapter.regular:
            return _convert(adapter, format, partial, name, None)
        base = _trained_base(adapter, name, backend, trust_remote_code, packed=format == "gguf")
        if format in ("mlx", "peft"):
            return check_name(adapter, base, any_base) + _convert(adapter, format, partial, name, base)
        if format == "gguf":
            architecture(base)  # It refuses before any weights are loaded.
        write_text(partial / CARD, card(replace(adapter, base=base.name), format))
        with base:
            notices = check_base(adapter, base, any_base)
            if format == "gguf":
                return notices + write_gguf(base, adapter.lora, rows, partial, merge=merge, system=system)
            notices += fuse(base, adapter.lora, partial, float32=float32)
        return [*notices, 'Quantizing it again can round the adapter away: in a recipe, set precision = "full".']


@contextmanager
def _whole_folder(out: Path) -> Iterator[Path]:
    """An empty folder that becomes `out` if the block ends well. What a killed export left of it goes first."""
    scratch = out.with_name(f".{out.name}.partial")
    with exclusive(scratch / ".lock", f"{out} is being written by another process"):
        try:
            shutil.rmtree(partial := scratch / "files", ignore_errors=True)
            partial.mkdir()
            yield partial
            partial.replace(out)
        finally:
            shutil.rmtree(scratch)


def _quantization(adapter: Adapter) -> str:
    return adapter.record.get("base", {}).get("quantization", "")


def _trained_base(adapter: Adapter, name: str, backend: str, trust_remote_code: bool, *, packed: bool) -> ModelHandle:
    """The base with the rounding that the adapter saw, where that is known; otherwise as it is stored."""
    packing = _quantization(adapter)
    if backend == "auto" and (packing.startswith(MLX_PACKING) or original(name) != name):
        backend = "mlx"
    elif backend == "auto" and packing == TORCH_PACKING and installed("torch"):
        backend = "torch"
    precision: Literal["4bit", "full"] = "4bit" if "4-bit" in packing or packing == TORCH_PACKING else "full"
    return ModelHandle(
        name,
        select(backend),
        default_folder(),
        precision,
        trust_remote_code=trust_remote_code,
        expand=False if packed else None,
    )


def _convert(adapter: Adapter, format: Format, folder: Path, name: str, base: ModelHandle | None) -> list[str]:
    name = str(Path(name).resolve()) if Path(name).is_dir() else name
    if base:
        if not set(adapter.lora.modules) <= set(modules := mlx_layout.modules_of(base, adapter.lora)[1]):
            raise HarnessError(f"{adapter.folder}: adapts layers that {name} lacks. Pass its own base as --model.")
        adapter.require_complete(modules)
    if base and format == "mlx":
        mlx_layout.write(folder, adapter.lora, base, name)
    else:
        stem = peft_layout.stem_of(adapter, base.checkpoint.config.get("model_type", "") if base else "")
        peft_layout.write(folder, adapter.lora, original(name), stem)
    if adapter.record:
        write_record(folder, adapter.record)
    write_text(folder / CARD, card(replace(adapter, base=adapter.base or name), format))
    packing = _quantization(adapter)
    if packing in ("", "none") or packing.startswith(MLX_PACKING) == (format == "mlx"):
        return []
    return [f"It was trained on a base quantized as {packing}. On one quantized differently, answers can differ."]
