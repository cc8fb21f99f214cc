from pathlib import Path

import numpy as np
import pytest

from harness.backends import select
from harness.backends.handle import ModelHandle
from harness.backends.protocol import Row, Segment
from harness.backends.tiny import make_loud_model
from tests.backends.stock import distance, gradients, random_lora

select("mlx")
import mlx.core as mx  # noqa: E402  (the backend loads the BLAS first)

TOKENS = np.random.default_rng(0).integers(32, 127, 24).tolist()


@pytest.mark.parametrize("plain", [False, True])
def test_gradients_in_half_precision_survive_keys_as_large_as_qwens(plain):
    folder, found = make_loud_model(Path("model")), []
    for expand in (False, True):
        with ModelHandle(str(folder), select("mlx"), Path("cache"), "full", expand=expand) as base:
            base.model.sliceable = not plain
            base.model.use(random_lora(base.model, first=0, keys=("v_proj",)))
            grads = gradients(base.model, [Row(Segment(TOKENS), TOKENS[:12])])[1]
            found.append(np.concatenate([grads[name].ravel() for name in sorted(grads)]))
    assert distance(*found) < 0.03


@pytest.mark.parametrize(("length", "lowest", "alike"), [(5, 0.0, False), (150, 0.0, False), (130, 0.999, True)])
def test_the_delta_rule_by_chunks_is_mlx_lms_by_tokens(length, lowest, alike):
    from mlx_lm.models.gated_delta import gated_delta_ops

    from harness.backends.mlx.differentiable import chunked_delta_rule

    random = np.random.default_rng(0)
    q, k = random.normal(size=(2, 1, length, 2, 8)) + 50 * alike  # Keys that are alike make the inverse delicate.
    g, beta = random.uniform(lowest, 1, size=(2, 1, length, 4))
    g[0, 2] *= alike
    k /= np.linalg.norm(k, axis=-1, keepdims=True)
    v, state = random.normal(size=(1, length, 4, 6)), random.normal(size=(1, 4, 6, 8))
    inputs, pulls = ([mx.array(x, mx.float32) for x in own] for own in ((q, k, v, g, beta, state), (v, state)))
    ours, stock = (mx.vjp(rule, inputs, pulls) for rule in (chunked_delta_rule, gated_delta_ops))
    ours[1][3], stock[1][3] = ours[1][3] * inputs[3], stock[1][3] * inputs[3]  # A network makes g by an exponential.
    for found, expected in zip(ours[0] + ours[1], stock[0] + stock[1], strict=True):
        assert distance(np.asarray(found), np.asarray(expected)) < 1e-3


def test_a_step_traces_no_more_for_a_deeper_adapter_and_nothing_for_a_row_seen_before(tiny_base, calls):
    from harness.backends.mlx import backprop

    model, rows = tiny_base.model, [Row(Segment(TOKENS), TOKENS[:12])]
    model.use(random_lora(model, first=0))
    traced = calls(backprop.Layer, "forward")
    gradients(model, rows)
    assert len(traced) == 2  # The top layer, and one for all the others.
    model.use(random_lora(model, first=0, seed=1))
    gradients(model, rows)
    assert len(traced) == 2
