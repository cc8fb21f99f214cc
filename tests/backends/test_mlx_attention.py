import numpy as np

from harness.backends.protocol import Row, Segment
from harness.training.initial import initial_lora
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
        slopes = model.gradients([Row(Segment(tokens), tokens[:300])], 0, False)[1]
        return [model.advance(states, [[1, 2, 3], [5]]), *slopes.values()]

    expected = compute()
    monkeypatch.setattr("harness.backends.mlx.packed.has_fused_attention", lambda: True)
    for found, wanted in zip(compute(), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-3 * np.abs(wanted).max())
