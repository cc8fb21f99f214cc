"""Models whose layers are not Llama's, as tiny random checkpoints in the layouts that their makers publish."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from harness.adapters.compatibility import check_base
from harness.adapters.export import export_adapter
from harness.adapters.store import read_adapter
from harness.backends import select
from harness.backends.handle import ModelHandle
from harness.backends.protocol import Row, Segment, layer_of
from harness.backends.tiny import make_tiny_model
from harness.data.rows.shapes import case_from_row
from harness.training.adapter_store import TrainJob
from harness.training.settings import TrainSettings
from tests.backends.stock import StockMlx, StockTorch, distance, gradients, needs_torch

SIZES = {"num_hidden_layers": 4, "hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4}
COMMON = SIZES | {
    "num_key_value_heads": 2,
    "vocab_size": 320,
    "eos_token_id": 258,
    "pad_token_id": 256,
    "initializer_range": 0.1,
}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 64}
HYBRID = {
    "head_dim": 32,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
}
ATTENTION, DELTA = "q_proj k_proj v_proj o_proj", "in_proj_qkv in_proj_z out_proj"
MLP = "gate_proj up_proj down_proj"
ARCHITECTURES = {
    "qwen3_5": (HYBRID, f"{ATTENTION} {DELTA} {MLP}"),
    "qwen3_5_moe": (HYBRID | EXPERTS | {"shared_expert_intermediate_size": 64}, f"{ATTENTION} {DELTA} {MLP}"),
    "qwen3_moe": (EXPERTS | {"head_dim": 16}, ATTENTION),
    "phi3": ({}, "qkv_proj o_proj gate_up_proj down_proj"),
    "phi": ({"num_key_value_heads": 4}, "q_proj k_proj v_proj dense fc1 fc2"),
    "exaone4": ({"head_dim": 16, "sliding_window": 8}, f"{ATTENTION} {MLP}"),
    "exaone": ({}, "q_proj k_proj v_proj out_proj c_fc_0 c_fc_1 c_proj"),
}
ON_TORCH = ["qwen3_5", "qwen3_5_moe", "qwen3_moe", "phi3"]
TOKENS = list(range(40, 52))
CASE = case_from_row({"prompt": "Vans?", "completion": "21"}, "rows:1")


def checkpoint(kind):
    folder, settings = make_tiny_model(Path("model")), COMMON | ARCHITECTURES[kind][0]
    if kind == "exaone":  # transformers runs it only with its repository's own code.
        select("mlx")
        from mlx_lm.models.exaone import Model, ModelArgs
        from mlx_lm.utils import save_model

        config = settings | {"model_type": kind, "num_layers": 4, "rope_theta": 1e4, "layer_norm_epsilon": 1e-5}
        del config["num_hidden_layers"]
        save_model(folder, Model(ModelArgs.from_dict(config)))
    else:
        import torch
        from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

        torch.manual_seed(0)
        if kind.startswith("qwen3_5"):
            vision = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2, "out_hidden_size": 64}
            both = AutoConfig.for_model(kind, text_config=settings, vision_config=vision)
            AutoModelForImageTextToText.from_config(both).save_pretrained(folder, save_original_format=False)
        else:
            AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **settings)).save_pretrained(folder)
        config = json.loads((folder / "config.json").read_text())
        if "text_config" not in config:  # As transformers 4 wrote it.
            config = config | settings | {"rope_theta": 1e4, "rope_scaling": None, "sliding_window_pattern": "LLLG"}
    (folder / "config.json").write_text(json.dumps(config))
    return folder.resolve()


@needs_torch
@pytest.mark.parametrize(
    ("kind", "backend"), [*((kind, "mlx") for kind in ARCHITECTURES), *((kind, "torch") for kind in ON_TORCH)]
)
def test_it_trains_by_default_and_the_stock_libraries_load_the_adapter(kind, backend, capsys):
    folder, cases = checkpoint(kind), [CASE]
    settings = TrainSettings(steps=2, layers=3, learning_rate=1e-3)
    with ModelHandle(str(folder), select(backend), Path("cache"), "full") as base:
        adapter = TrainJob(base, settings, cases, []).run(Path("adapter"), 0).adapter
        assert check_base(adapter, base) == []
        base.model.use(None)
        untuned = base.model.advance([base.model.prefill(Segment([]))], [TOKENS])
        base.model.use(adapter.lora)
        tuned = base.model.advance([base.model.prefill(Segment([]))], [TOKENS])
        found = [gradients(base.model, [Row(Segment(TOKENS), TOKENS[:5])], 0, saving) for saving in (False, True)]
    assert "plain path" in capsys.readouterr().err
    assert {name.rpartition(".")[2] for name in adapter.lora.modules} == set(ARCHITECTURES[kind][1].split())
    assert {layer_of(name)[0] for name in adapter.lora.modules} == {1, 2, 3}
    assert all(weight.any() for weight in adapter.lora.weights.values())
    effect, stock = distance(untuned, tuned), StockMlx(folder, "adapter")
    assert distance(stock.logits(TOKENS), tuned) < effect / 100
    stock.network.train()
    loss, grads = stock.gradients(TOKENS, TOKENS[:5])
    for ours in found:
        assert ours[0] == pytest.approx(loss, rel=1e-3)
        assert all(
            distance(ours[1]["model.layers.{}.{}".format(*layer_of(name))], grads[name]) < 2e-2 for name in grads
        )

    export_adapter(Path("adapter"), "peft", Path("peft"))
    export_adapter(Path("peft"), "mlx", Path("back"), backend="mlx")
    assert read_adapter(Path("back")).lora.digest() == adapter.lora.digest()
    if kind in ON_TORCH:
        assert distance(StockTorch(folder, "peft").logits(TOKENS), tuned) < effect / 100


@needs_torch
@pytest.mark.parametrize("backend", ["mlx", "torch"])
def test_a_hybrid_with_experts_trains_in_4_bits_and_fuses(backend):
    cases = [replace(CASE, rejected="9")]
    with ModelHandle(str(checkpoint("qwen3_5_moe")), select(backend), Path("cache"), expand=False) as base:
        settings = TrainSettings(steps=2, modules=["q_proj"], objective="dpo", likelihood=0.0, learning_rate=1e-3)
        losses = TrainJob(base, settings, cases, []).run(Path("adapter"), 0).adapter.record["losses"]
    assert losses[1][1] < losses[0][1] == pytest.approx(np.log(2), abs=1e-3)
    assert any(
        "Its logits are" in notice for notice in export_adapter(Path("adapter"), "fused", Path("fused"), float32=True)
    )


def test_nothing_is_said_of_torch_where_it_is_not_installed(tiny_model, monkeypatch):
    monkeypatch.delenv("TRANSFORMERS_NO_ADVISORY_WARNINGS", raising=False)
    code = (
        "import sys; sys.modules['torch'] = None\n"
        "from harness.backends.encoding import Encoder; from harness.backends.hub import locate\n"
        f"Encoder(locate({str(tiny_model)!r})).answer('x')"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
