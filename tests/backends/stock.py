"""The stock libraries, loading a model and an adapter by themselves: the reference for both backends."""

from pathlib import Path

import numpy as np
import pytest

from harness.adapters import mlx_layout, peft_layout
from harness.backends import installed, select
from harness.backends.protocol import Lora, layer_of
from harness.backends.tiny import make_tiny_model

needs_torch = pytest.mark.skipif(not installed("torch"), reason="torch is not installed: pip install '.[cuda]'")
BACKENDS = ["mlx", pytest.param("torch", marks=needs_torch)]


def random_lora(model, first=1, keys=("_proj",), seed=0, dropout=0.0, size=0.05):
    random, weights = np.random.default_rng(seed), {}
    for name, (inputs, outputs) in sorted(model.linears().items()):
        if layer_of(name)[0] >= first and name.endswith(keys):
            weights[f"{name}.lora_a"] = random.normal(0, inputs**-0.5, (inputs, 4)).astype(np.float32)
            weights[f"{name}.lora_b"] = random.normal(0, size, (4, outputs)).astype(np.float32)
    return Lora(weights, 2.0, dropout)


def to_bfloat16(path):
    """Round a safetensors file to bfloat16, which numpy cannot write."""
    select("mlx")
    import mlx.core as mx

    tensors = {name: tensor.astype(mx.bfloat16) for name, tensor in mx.load(str(path)).items()}
    mx.eval(tensors)
    mx.save_safetensors(str(path), tensors, {"format": "pt"})


def tiny_model(folder, family, **settings):
    if settings.get("dtype") != "bfloat16":
        return make_tiny_model(folder, family, **settings)
    config = make_tiny_model(folder, family, **settings | {"dtype": "float32"}) / "config.json"
    config.write_text(config.read_text().replace("float32", "bfloat16"))
    to_bfloat16(folder / "model.safetensors")
    return folder


def distance(found, expected):
    """The error's norm as a share of the expected one's."""
    assert np.shape(found) == np.shape(expected)
    return np.linalg.norm(np.subtract(found, expected)) / np.linalg.norm(expected)


def summed_loss(model, rows):
    return -sum(found.sum() for found in model.log_probs(rows))


def gradients(model, rows, seed=0, checkpointing=False):
    """The summed cross-entropy, and its gradient."""
    log_probs, grads = model.gradients(rows, [np.ones(len(row.labels)) for row in rows], seed, checkpointing)
    return -sum(found.sum() for found in log_probs), grads


class StockMlx:
    def __init__(self, folder, adapter=None, quantize=False, expand=False):
        select("mlx")
        from mlx import nn
        from mlx_lm.tuner.utils import load_adapters
        from mlx_lm.utils import load_model

        self.network = load_model(Path(folder))[0]
        if quantize:
            nn.quantize(self.network, 64, 4)
        self.network.freeze()
        if adapter:
            load_adapters(self.network, adapter)
        self.half = any(part.weight.itemsize == 2 for part in self.network.modules() if isinstance(part, nn.RMSNorm))

    @staticmethod
    def write(folder, lora, base):
        mlx_layout.write(folder, lora, base)

    def logits(self, tokens):
        import mlx.core as mx

        return np.asarray(self.network(mx.array([tokens]))[0].astype(mx.float32))

    def gradients(self, tokens, labels):
        import mlx.core as mx
        from mlx import nn
        from mlx.utils import tree_flatten

        def loss():
            logits = self.network(mx.array([tokens]))[0, -len(labels) :].astype(mx.float32)
            return nn.losses.cross_entropy(logits, mx.array(labels), reduction="sum")

        total, grads = nn.value_and_grad(self.network, loss)()
        return total.item(), {name: np.asarray(grad) for name, grad in tree_flatten(grads)}


class StockTorch:
    def __init__(self, folder, adapter=None, quantize=False, expand=False):
        import torch
        from peft import PeftModel
        from transformers import AutoModelForCausalLM, BitsAndBytesConfig

        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        options = {"dtype": torch.bfloat16} if self.device == "cuda" and quantize and not expand else {}
        if quantize:
            options["quantization_config"] = BitsAndBytesConfig(
                load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=options.get("dtype")
            )
        self.network = AutoModelForCausalLM.from_pretrained(folder, device_map=self.device, **options)
        self.half = self.network.dtype != torch.float32
        if adapter:
            self.network = PeftModel.from_pretrained(self.network, adapter, is_trainable=True)
        self.network.train()  # In eval mode bitsandbytes repacks its weights on some CPUs.

    @staticmethod
    def write(folder, lora, base):
        peft_layout.write(folder, lora, base.name)

    def logits(self, tokens):
        import torch

        return self.network(torch.tensor([tokens], device=self.device)).logits[0].detach().float().cpu().numpy()

    def gradients(self, tokens, labels):
        import torch

        ids = torch.tensor([[*tokens, 0]], device=self.device)
        wanted = torch.tensor([[-100] * (len(tokens) + 1 - len(labels)) + labels], device=self.device)
        total = self.network(ids, labels=wanted).loss * len(labels)
        trained = {name: weight for name, weight in self.network.named_parameters() if weight.requires_grad}
        names = [name.removeprefix(peft_layout.STEM).removesuffix(".default.weight").lower() for name in trained]
        grads = torch.autograd.grad(total, list(trained.values()))
        return total.item(), {name: grad.T.cpu().numpy() for name, grad in zip(names, grads, strict=True)}


STOCK = {"mlx": StockMlx, "torch": StockTorch}
