"""A model's and an adapter's weights, under GGUF's names and in its types."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

from harness.adapters.adapter import rank_of
from harness.adapters.fused import change, weights_module
from harness.adapters.gguf.metadata import architecture, rope_factors
from harness.backends.handle import ModelHandle
from harness.backends.protocol import Lora
from harness.errors import HarnessError

BLOCK = 32
STORAGE = {
    Type.Q4_1: (gguf.LlamaFileType.MOSTLY_Q4_1, "the very 4-bit weights that the adapter was trained on, as Q4_1"),
    Type.Q8_0: (gguf.LlamaFileType.MOSTLY_Q8_0, "the quantized weights that the adapter was trained on, as Q8_0"),
    Type.F16: (gguf.LlamaFileType.MOSTLY_F16, "the model's weights in float16"),
}


@contextmanager
def writing(path: Path, name: str) -> Iterator[gguf.GGUFWriter]:
    """A writer whose tensors wait on the target's disk, so that memory holds one at a time."""
    writer = gguf.GGUFWriter(path, name, use_temp_file=True)
    with tempfile.SpooledTemporaryFile(1, dir=str(path.parent)) as writer.temp_file:
        try:
            yield writer
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
        finally:
            writer.close()


def add_model(writer: gguf.GGUFWriter, base: ModelHandle, lora: Lora | None = None, dtype: str = "float16") -> str:
    """Add the weights, and say how they are stored. The matrices that `lora` changes get that change, in `dtype`."""
    backend, names = weights_module(base), _Names(base)
    packed, adapted = backend.affine_weights(base.model), lora.modules if lora else []
    sizes: Counter[Type] = Counter()
    for name, expand in backend.dense_weights(base.model).items():
        module = name.removesuffix(".weight")
        if lora and module in adapted:
            tensor, kind = (expand() + change(lora, module)).astype(dtype), None
        elif name in packed:
            tensor, kind = _q4_1(*packed[name]()), Type.Q4_1
        elif (tensor := expand()).ndim == 1:
            kind = None
        else:
            kind = Type.F16 if base.model.quantization == "none" or tensor.shape[1] % BLOCK else Type.Q8_0
            tensor = gguf.quantize(tensor, kind)
        if kind:
            sizes[kind] += 1
        writer.add_tensor(names.of(name), names.reorder(name, tensor), raw_dtype=kind)
    if (factors := rope_factors(base)) is not None:
        writer.add_tensor("rope_freqs.weight", factors)
    file_type, storage = STORAGE[max(sizes, key=sizes.__getitem__)]
    writer.add_file_type(file_type)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    return storage


def add_adapter(writer: gguf.GGUFWriter, base: ModelHandle, lora: Lora) -> None:
    names = _Names(base)
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, lora.scale * rank_of(lora))
    for module in lora.modules:
        name = names.of(f"{module}.weight")
        writer.add_tensor(f"{name}.lora_a", np.ascontiguousarray(lora.weights[f"{module}.lora_a"].T))
        writer.add_tensor(f"{name}.lora_b", names.reorder(module, lora.weights[f"{module}.lora_b"].T))


class _Names:
    def __init__(self, base: ModelHandle) -> None:
        self.base, name = base, architecture(base)
        self.table = gguf.get_tensor_name_map(gguf.MODEL_ARCH[name.upper()], base.layers)
        queries = base.checkpoint.config["num_attention_heads"]
        keys = base.checkpoint.config.get("num_key_value_heads") or queries
        self.heads = {"q_proj": queries, "k_proj": keys} if name == "llama" else {}

    def of(self, name: str) -> str:
        if found := self.table.get_name(name, try_suffixes=(".weight", ".bias")):
            return found
        raise HarnessError(f"{self.base.name}: GGUF has no place for its tensor {name}. Use --format fused.")

    def reorder(self, name: str, tensor: np.ndarray) -> np.ndarray:
        """llama.cpp's Llama rotates neighbouring rows of a head, where transformers pairs its two halves."""
        if heads := next((self.heads[part] for part in name.split(".") if part in self.heads), None):
            tensor = tensor.reshape(heads, 2, -1, *tensor.shape[1:]).swapaxes(1, 2).reshape(tensor.shape)
        return np.ascontiguousarray(tensor)


def _q4_1(levels: np.ndarray, scales: np.ndarray, biases: np.ndarray) -> np.ndarray:
    """Q4_1 is affine 4-bit too, so nothing is rounded again. A block is its scale, its bias and 32 levels."""
    blocks = levels.reshape(len(levels), -1, 2, BLOCK // 2)
    steps = np.stack([scales, biases], -1).astype("<f2").repeat(blocks.shape[1] // scales.shape[1], 1)
    return np.concatenate([steps.view(np.uint8), blocks[:, :, 0] | blocks[:, :, 1] << 4], -1).reshape(len(levels), -1)
