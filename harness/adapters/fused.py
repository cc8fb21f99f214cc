"""Add an adapter to the very weights that it was trained on, and check the result against the unfused model."""

import importlib
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import save_file

from harness.backends.handle import ModelHandle
from harness.backends.hub import SMALL_FILES
from harness.backends.protocol import Arrays, Lora, Segment
from harness.errors import HarnessError
from harness.files import write_json

Weights = Mapping[str, Callable[[], np.ndarray]]
SHARD = 1 << 30
LOSS = 0.02
"""The most that rounding may change the fused weights, as a share of what the adapter changes."""
DRIFT = 0.1
"""The most that the fused logits may differ from the unfused ones, as a share of what the adapter changes."""
NOISE = {True: 2e-3, False: 3e-2}
"""The share of the logits that rounding alone may move, computing in float32 and in half precision."""
PROBE = "Summarise the evidence.\n[A-1] The mean assay of 12 batches rose from 98.7% to 99.2% in 2024."


def fuse(base: ModelHandle, lora: Lora, folder: Path, *, float32: bool) -> list[str]:
    """Write a whole model in the Hugging Face layout, and return what was checked."""
    with base:
        base.model.use(lora)
        unfused = _logits(base)
        base.model.use(None)
        effect = np.linalg.norm(unfused - _logits(base))
        weights = importlib.import_module(f"harness.backends.{base.machine['backend']}.weights").dense_weights(
            base.model
        )
        for dtype in ("float32",) if float32 else ("float16", "float32"):
            if (loss := _rounding_loss(weights, lora, dtype)) <= LOSS:
                break
        _write_weights(folder, weights, lora, dtype)
        del weights
    _write_rest(folder, base, dtype)
    notices = [f"Fused in {dtype}, whose rounding is {loss:.2%} of the adapter's change to the weights."]
    code = base.checkpoint.trust_remote_code
    with ModelHandle(
        str(folder), base.backend, base.cache, "full", trust_remote_code=code, expand=base.expand
    ) as fused:
        wider = 2 if dtype == "float32" and not base.expand else 1
        if wider * fused.planner.generation_peak(1, len(unfused), 0) > fused.planner.available:
            return [*notices, "The fused model is too large to run on this machine, so its logits were not compared."]
        drift = np.linalg.norm(_logits(fused) - unfused)
    if not drift <= DRIFT * effect + NOISE[base.expand] * np.linalg.norm(unfused):
        raise HarnessError(
            f"The fused model's logits are {drift:.3g} away from the unfused model's, where the adapter moves them by "
            f"{effect:.3g}, so nothing was written. Pass --float32, or use the adapter unfused."
        )
    return [*notices, f"Its logits are {drift:,.1f} from the unfused model's; the adapter moves them {effect:,.1f}."]


def _logits(base: ModelHandle) -> np.ndarray:
    tokens = base.encoder.prompt([{"role": "user", "content": PROBE}]) + base.encoder.answer(PROBE)
    return base.model.advance([base.model.prefill(Segment([]))], [tokens])


def _change(lora: Lora, module: str) -> np.ndarray:
    return (lora.scale * lora.weights[f"{module}.lora_b"].T) @ lora.weights[f"{module}.lora_a"].T


def _rounding_loss(weights: Weights, lora: Lora, dtype: str) -> float:
    lost = changed = 0.0
    for module in lora.modules:
        weight, change = weights[f"{module}.weight"](), _change(lora, module)
        with np.errstate(over="ignore"):
            lost += float(np.linalg.norm((weight + change).astype(dtype) - weight - change)) ** 2
        changed += float(np.linalg.norm(change)) ** 2
    return (lost / changed) ** 0.5 if changed else 0.0


def _shards(weights: Weights, lora: Lora, dtype: str) -> Iterator[Arrays]:
    shard: Arrays = {}
    adapted = set(lora.modules)
    for name, expand in weights.items():
        if sum(tensor.nbytes for tensor in shard.values()) > SHARD:
            yield shard
            shard = {}
        module = name.removesuffix(".weight")
        shard[name] = np.ascontiguousarray(expand() + _change(lora, module) if module in adapted else expand(), dtype)
    yield shard


def _write_weights(folder: Path, weights: Weights, lora: Lora, dtype: str) -> None:
    files: dict[str, str] = {}
    size = 0
    for number, shard in enumerate(_shards(weights, lora, dtype), 1):
        path = folder / f"model-{number:05}.safetensors"
        try:
            save_file(shard, path, {"format": "pt"})
        except SafetensorError as error:
            raise HarnessError(f"Cannot write the fused model ({error}). Free some disk space.") from None
        path.chmod(folder.stat().st_mode & 0o666)  # safetensors leaves it readable by its owner alone.
        files |= dict.fromkeys(shard, path.name)
        size += sum(tensor.nbytes for tensor in shard.values())
    write_json(folder / "model.safetensors.index.json", {"metadata": {"total_size": size}, "weight_map": files})


def _write_rest(folder: Path, base: ModelHandle, dtype: str) -> None:
    for pattern in SMALL_FILES + ["*.py"] * base.checkpoint.trust_remote_code:
        for path in base.checkpoint.folder.glob(pattern):
            if not path.name.endswith(".index.json"):
                shutil.copyfile(path, folder / path.name)
    stale = ("quantization", "quantization_config", "torch_dtype", "_name_or_path")
    config = {key: value for key, value in base.checkpoint.config.items() if key not in stale}
    write_json(folder / "config.json", config | {"dtype": dtype})
