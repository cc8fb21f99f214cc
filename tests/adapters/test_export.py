import json
from dataclasses import replace

import pytest

from harness.adapters import fused, peft_layout
from harness.adapters.card import write_card
from harness.adapters.store import read_adapter, write_adapter
from harness.backends import select
from harness.backends.handle import ModelHandle
from harness.backends.memory import Planner
from harness.backends.protocol import Segment
from harness.backends.tiny import make_tiny_model
from tests.backends.stock import BACKENDS, StockMlx, StockTorch, distance, needs_torch, random_lora

TOKENS = list(range(40, 70))


@pytest.fixture
def trained(tmp_path):
    """Write ./model and ./adapter, and return the logits of the two together."""

    def write(backend="mlx", precision="full", size=0.05, expand=True, **model):
        folder = make_tiny_model(tmp_path / "model", **model)
        with ModelHandle(str(folder), select(backend), tmp_path / "cache", precision, expand=expand) as base:
            base.model.use(lora := random_lora(base.model, size=size))
            write_adapter(tmp_path / "adapter", lora, base, {"data_hash": "d47a"})
            return base.model.advance([base.model.prefill(Segment([]))], [TOKENS])

    return write


def fused_type(folder):
    return json.loads((folder / "config.json").read_text())["dtype"]


@needs_torch
def test_to_peft_and_back_keeps_the_logits_the_record_and_the_verdict(cli, trained, tmp_path):
    expected = trained()
    write_card(tmp_path / "adapter", "promising")
    assert cli("export", "adapter", "--format", "peft", "--out", "peft").stdout == "peft\n"
    cli("export", "peft", "--format", "mlx", "--out", "deep/mlx")
    assert distance(StockTorch(tmp_path / "model", "peft").logits(TOKENS), expected) < 1e-4
    assert distance(StockMlx(tmp_path / "model", "deep/mlx").logits(TOKENS), expected) < 1e-4
    assert read_adapter(tmp_path / "deep/mlx").record == read_adapter(tmp_path / "adapter").record
    assert "promising" in (tmp_path / "deep/mlx/README.md").read_text()


def test_a_peft_adapter_on_a_middle_layer_lands_on_that_layer_in_mlx_lm(cli, trained, tmp_path):
    trained()
    lora = read_adapter(tmp_path / "adapter").lora
    middle = replace(lora, weights={name: weight for name, weight in lora.weights.items() if "layers.1" in name})
    peft_layout.write(tmp_path / "peft", middle, "model")
    cli("export", "peft", "--format", "mlx", "--out", "mlx")
    cli("export", "peft", "--format", "fused", "--float32", "--out", "fused")
    found = StockMlx(tmp_path / "model", "mlx").logits(TOKENS)
    assert distance(found, StockMlx(tmp_path / "fused").logits(TOKENS)) < 1e-4
    assert distance(found, StockMlx(tmp_path / "model").logits(TOKENS)) > 0.05


def test_an_export_for_the_other_quantization_says_so(cli, trained):
    trained(precision="4bit")
    assert "mlx affine 4-bit" in cli("export", "adapter", "--format", "peft", "--out", "peft").stderr
    assert not cli("export", "adapter", "--format", "mlx", "--out", "mlx").stderr


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("device", ["cpu", "packed"])
def test_a_fused_model_holds_the_4_bit_base_and_the_adapter(cli, trained, tmp_path, monkeypatch, backend, device):
    machine = select(backend).describe() | {"device": device}
    monkeypatch.setattr(select(backend), "describe", lambda: machine)
    monkeypatch.setattr(fused, "SHARD", 100_000)
    expected = trained(backend, "4bit", tied=device == "cpu")
    said = cli("export", "adapter", "--format", "fused", "--out", "fused").stderr
    assert "Its logits are off by" in said
    assert fused_type(tmp_path / "fused") == "float16"
    assert len(list((tmp_path / "fused").glob("*.safetensors"))) > 1
    stock = StockMlx if backend == "mlx" else StockTorch
    assert distance(stock(tmp_path / "fused").logits(TOKENS), expected) < 2e-2


def test_an_adapter_that_float16_would_round_away_is_fused_in_float32(cli, trained, tmp_path):
    trained(size=1e-4)
    cli("export", "adapter", "--format", "fused", "--out", "fused")
    assert fused_type(tmp_path / "fused") == "float32"


def test_a_fused_model_that_disagrees_is_not_kept(cli, trained, tmp_path, monkeypatch):
    trained()
    change = fused.change
    monkeypatch.setattr(fused, "change", lambda lora, module: change(lora, module) / 2)
    assert "nothing was written" in cli("export", "adapter", "--format", "fused", "--out", "out/fused", code=2).stderr
    assert not list((tmp_path / "out").iterdir())


def test_a_fused_model_too_large_to_run_says_what_was_not_checked(cli, trained, monkeypatch):
    trained()
    monkeypatch.setattr(Planner, "generation_peak", lambda *_: 1 << 60)
    assert "logits were not compared" in cli("export", "adapter", "--format", "fused", "--out", "fused").stderr


def test_refusals(cli, trained, tmp_path):
    trained()
    make_tiny_model(tmp_path / "other", seed=1)
    make_tiny_model(tmp_path / "shallow", layers=2)
    for arguments, words in (
        (("adapter", "--out", "model"), "overwrites nothing"),
        (("model", "--out", "new"), "not an adapter"),
        (("adapter", "--out", "new", "--float32"), "is for --format fused"),
        (("adapter", "--out", "new", "--model", "other"), "was trained on"),
        (("adapter", "--out", "new", "--model", "shallow", "--any-base"), "adapts layers that"),
    ):
        assert words in cli("export", "--format", "mlx", *arguments, code=2).stderr
    assert not (tmp_path / "new").exists()


def test_an_export_clears_what_a_killed_one_left(cli, trained, tmp_path):
    trained()
    (left := tmp_path / "exports/.adapter-mlx.partial/files").mkdir(parents=True)
    (left / "model-00001.safetensors").write_bytes(b"cut short")
    assert cli("export", "adapter", "--format", "mlx").stdout == "exports/adapter-mlx\n"
    assert [path.name for path in (tmp_path / "exports").iterdir()] == ["adapter-mlx"]
    assert not any((tmp_path / "exports/adapter-mlx").glob("model-*"))
