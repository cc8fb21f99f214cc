from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from harness.backends import select
from harness.backends.handle import ModelHandle
from harness.backends.protocol import Row, Segment
from harness.backends.tiny import make_tiny_model
from harness.training.loop import initial_lora
from harness.training.settings import TrainSettings


def test_the_attention_that_metal_uses_gives_the_same_logits_and_gradients(tiny_base, monkeypatch):
    model = tiny_base.model
    tokens = np.random.default_rng(0).integers(0, 256, 600).tolist()
    model.use(initial_lora(model, TrainSettings(layers=2), 0))

    def compute():
        states = [
            model.prefill(Segment(tokens[200:]), model.prefill(Segment(tokens[:200]))),
            model.prefill(Segment([4])),
        ]
        grads = model.gradients([Row(Segment(tokens), tokens[:300])], [np.ones(300)], 0, False)[1]
        return [model.advance(states, [[1, 2, 3], [5]]), *grads.values()]

    expected = compute()
    monkeypatch.setattr("harness.backends.mlx.packed.has_fused_attention", lambda: True)
    for found, wanted in zip(compute(), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-3 * np.abs(wanted).max())


def test_dynamic_rope_takes_the_plain_path():
    folder = make_tiny_model(Path("model"), "llama", rope_scaling={"type": "dynamic", "factor": 2.0})
    with ModelHandle(str(folder), select("mlx"), Path("cache")) as base:
        assert not base.model.sliceable


def test_float32_norms_beside_half_precision_weights_survive_freezing():
    file = make_tiny_model(Path("model"), dtype="float16") / "model.safetensors"
    save_file({name: w.astype("float32") if "norm" in name else w for name, w in load_file(file).items()}, file)
    with ModelHandle("model", select("mlx"), Path("cache"), expand=False) as base:
        model, tokens = base.model, [5, 6, 7, 8]
        states = [model.prefill(Segment(tokens)), model.prefill(Segment(tokens, 2, model.freeze(tokens, 2)))]
        np.testing.assert_allclose(*model.advance(states, [[9], [9]]), atol=1e-3)
