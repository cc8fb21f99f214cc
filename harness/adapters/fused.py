"""Add an adapter to the very weights that it was trained on, and check the result against the unfused model."""

import importlib
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import ModuleType

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import save_file

from harness.backends.handle import ModelHandle
from harness.backends.hub import SMALL_FILES
from harness.backends.inference import FAMILIES
from harness.backends.protocol import Arrays, Lora, Segment
from harness.errors import HarnessError
from harness.files import write_json, write_text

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
        lora = lora.under(base.model.stem)
        effect = float(np.linalg.norm(unfused - _logits(base))) or 1e-30
        dtype, loss = rounding_of(base, lora, float32=float32)
        _write_weights(folder, weights_module(base).dense_weights(base.model), lora, dtype)
    _write_rest(folder, base, dtype)
    notices = [f"Fused in {dtype}, whose rounding is {loss:.2%} of the adapter's change to the weights."]
    if base.machine["backend"] == "mlx" and base.checkpoint.config.get("model_type") not in FAMILIES:
        notices.append("Its tensors are laid out for mlx-lm. For transformers, fuse with --backend torch.")
    code = base.checkpoint.trust_remote_code
    with ModelHandle(
        str(folder), base.backend, base.cache, "full", trust_remote_code=code, expand=base.expand
    ) as fused:
        wider = 2 if dtype == "float32" and not base.expand else 1
        if wider * fused.planner.generation_peak(1, len(unfused), 0) > fused.planner.available:
            return [*notices, "The fused model is too large to run on this machine, so its logits were not compared."]
        logits = _logits(fused)
    drift = np.linalg.norm(logits - unfused)
    if not drift <= DRIFT * effect + NOISE[base.expand] * np.linalg.norm(unfused):
        raise HarnessError(
            f"The fused model's logits differ from the unfused model's by {drift / effect:.0%} of what the adapter "
            "changes, so nothing was written. Pass --float32, or use the adapter unfused."
        )
    same = int((logits.argmax(-1) == unfused.argmax(-1)).sum())
    notices.append(f"On a test text it picks the unfused model's next token at {same} of {len(logits)} places.")
    return notices + [f"Its logits are off by {drift / effect:.1%} of what the adapter changes."] * (effect > 1e-30)


def weights_module(base: ModelHandle) -> ModuleType:
    """The backend's `dense_weights` and `affine_weights`."""
    return importlib.import_module(f"harness.backends.{base.machine['backend']}.model")


def rounding_of(base: ModelHandle, lora: Lora, *, float32: bool = False) -> tuple[str, float]:
    """The smallest type that holds the fused weights, and its rounding as a share of the adapter's change."""
    weights = weights_module(base).dense_weights(base.model)
    if not float32 and (loss := _rounding_loss(weights, lora, "float16")) <= LOSS:
        return "float16", loss
    return "float32", _rounding_loss(weights, lora, "float32")


def _logits(base: ModelHandle) -> np.ndarray:
    tokens = base.encoder.prompt([{"role": "user", "content": PROBE}]) + base.encoder.answer(PROBE)
    return base.model.advance([base.model.prefill(Segment([]))], [tokens])


def change(lora: Lora, module: str) -> np.ndarray:
    return (lora.scale * lora.weights[f"{module}.lora_b"].T) @ lora.weights[f"{module}.lora_a"].T


def _rounding_loss(weights: Weights, lora: Lora, dtype: str) -> float:
    lost = changed = 0.0
    for module in lora.modules:
        weight, delta = weights[f"{module}.weight"](), change(lora, module)
        with np.errstate(over="ignore"):
            lost += float(np.linalg.norm((weight + delta).astype(dtype) - weight - delta)) ** 2
        changed += float(np.linalg.norm(delta)) ** 2
    return (lost / changed) ** 0.5 if changed else 0.0


def _shards(weights: Weights, lora: Lora, dtype: str) -> Iterator[Arrays]:
    shard: Arrays = {}
    adapted = set(lora.modules)
    for name, expand in weights.items():
        if sum(tensor.nbytes for tensor in shard.values()) > SHARD:
            yield shard
            shard = {}
        module = name.removesuffix(".weight")
        shard[name] = np.ascontiguousarray(expand() + change(lora, module) if module in adapted else expand(), dtype)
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
    write_text(folder / "chat_template.jinja", base.encoder.template)  # With its own, a Qwen3 would think again.
    (folder / "chat_template.json").unlink(missing_ok=True)
    trained: dict[str, dict[str, object]] = {
        "tokenizer_config.json": {"chat_template": base.encoder.template},
        "generation_config.json": {"eos_token_id": sorted(base.encoder.stops)},
    }
    for name, settings in trained.items():
        write_json(folder / name, (base.checkpoint.read(name) if (folder / name).is_file() else {}) | settings)
    stale = ("quantization", "quantization_config", "torch_dtype", "_name_or_path")
    config = {key: value for key, value in base.checkpoint.config.items() if key not in stale}
    write_json(folder / "config.json", config | {"dtype": dtype})
