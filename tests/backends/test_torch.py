"""What only the torch backend does."""

import json
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from harness.backends import select
from harness.backends.handle import ModelHandle
from harness.backends.protocol import Row, Segment
from harness.backends.tiny import make_tiny_model
from harness.errors import HarnessError
from tests.backends.stock import StockTorch, distance, needs_torch, random_lora

pytestmark = needs_torch
TOKENS = list(range(40, 80))


@pytest.fixture
def folder(tmp_path):
    return make_tiny_model(tmp_path / "model")


def opened(folder, precision="4bit", expand=True):
    return ModelHandle(str(folder), select("cuda"), folder.parent / "cache", precision, expand=expand)


def logits(base):
    with base:
        return base.model.advance([base.model.prefill(Segment([]))], [TOKENS])


def configure(folder, **settings):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


@pytest.mark.parametrize("expand", [False, True])
def test_a_checkpoint_that_is_nf4_already_loads_as_it_is(folder, tmp_path, expand):
    expected = logits(opened(folder, expand=expand))
    StockTorch(folder, quantize=True, expand=expand).network.save_pretrained(tmp_path / "nf4")
    assert distance(logits(opened(tmp_path / "nf4", expand=expand)), expected) < 1e-5


def test_training_after_generation_leaves_the_packed_weights_alone(folder):
    with opened(folder, expand=False) as base:
        weight = base.model.network.model.layers[2].mlp.up_proj.weight
        before = weight.data.clone()
        base.model.advance([base.model.prefill(Segment(TOKENS))], [[5]])
        base.model.use(random_lora(base.model))
        grads = base.model.gradients([Row(Segment(TOKENS), TOKENS[:4])], [np.ones(4)], 0, False)[1]
    assert weight.data.equal(before)
    assert all(np.abs(grad).max() > 0 for grad in grads.values())


def test_a_dynamic_rope_takes_the_plain_path(folder):
    configure(folder, rope_scaling={"rope_type": "dynamic", "factor": 2.0}, max_position_embeddings=16)
    with opened(folder, "full") as base:
        assert not base.model.sliceable
        assert distance(logits(base), StockTorch(folder).logits(TOKENS)) < 1e-4


def test_missing_and_damaged_weights_are_refused(folder):
    path = folder / "model.safetensors"
    save_file({name: tensor for name, tensor in load_file(path).items() if "model.norm" not in name}, path)
    with pytest.raises(HarnessError, match=r"it lacks model\.norm\.weight"):
        logits(opened(folder))
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(HarnessError, match="cannot load this model"):
        logits(opened(folder))


def test_weights_quantized_for_mlx_are_refused_with_a_remedy(folder):
    configure(folder, quantization={"bits": 4, "group_size": 64})
    with pytest.raises(HarnessError, match="or use --backend mlx"):
        logits(opened(folder))


def test_a_repositorys_code_is_not_run_unasked(folder):
    (folder / "own.py").write_text("open('ran', 'w')")
    configure(folder, model_type="own", auto_map={"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"})
    with pytest.raises(HarnessError, match="custom code"):
        logits(opened(folder))
    assert not (folder.parent / "ran").exists()


def test_a_full_gpu_is_a_sentence_and_determinism_ends_with_the_call(folder):
    import torch

    def run_out(*_):
        assert torch.are_deterministic_algorithms_enabled()
        raise torch.OutOfMemoryError

    with opened(folder) as base:
        base.model.network.lm_head.register_forward_pre_hook(run_out)
        with pytest.raises(HarnessError, match="ran out of memory"):
            logits(base)
    assert not torch.are_deterministic_algorithms_enabled()


def test_importing_bitsandbytes_fetches_no_kernel_and_prints_nothing():
    code = "import sys, harness.backends.torch as t; t._import_bitsandbytes(); assert 'kernels' not in sys.modules"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
