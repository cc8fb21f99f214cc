"""Attention as Metal would run it. On a Mac these tests meet the real kernels; elsewhere, their rules."""

import io
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from harness.backends import select
from harness.backends.handle import ModelHandle
from harness.backends.inference import Layout
from harness.backends.protocol import Segment
from harness.backends.tiny import make_loud_model, make_tiny_model
from harness.errors import HarnessError
from harness.experiment.doctor import compare_feeds
from tests.backends.stock import StockMlx, distance, random_lora

MLX = select("mlx")

import mlx.core as mx  # noqa: E402

from harness.backends.mlx import layers  # noqa: E402

TOKENS = np.random.default_rng(0).integers(32, 127, 22).tolist()


def is_fused(queries, keys):
    """The gate in MLX's backend/metal/scaled_dot_product_attention.cpp."""
    _, heads, count, width = queries.shape
    if count > 8:
        return width in (64, 80, 128)
    return width in (64, 96, 128, 256) and count <= keys.shape[2] and count * heads // keys.shape[1] <= 32


@pytest.fixture
def metal(monkeypatch):
    """Fused shapes keep their scores in float32. Gives the shapes of those, and of the calls that fell back."""
    attend, calls = mx.fast.scaled_dot_product_attention, {True: [], False: []}

    def dispatch(queries, keys, values, **options):
        calls[is_fused(queries, keys)].append(queries.shape)
        if mx.default_device() == mx.cpu and is_fused(queries, keys):
            return attend(*(x.astype(mx.float32) for x in (queries, keys, values)), **options).astype(queries.dtype)
        return attend(queries, keys, values, **options)

    monkeypatch.setattr(mx.fast, "scaled_dot_product_attention", dispatch)
    monkeypatch.setattr(layers, "has_fused_attention", lambda: True)
    return calls


def every_kind_of_call(model):
    """Logits for the tokens from the 12th on, after frozen layers, a prefix and feeds of each short length."""
    for count in range(1, 11):
        before = model.freeze(TOKENS[: 12 - count], 1)
        prefix = model.prefill(Segment(TOKENS[: 12 - count], 1, before))
        rest = TOKENS[12 - count : 12]
        batch = model.batch(3, [None])
        batch.put(0, model.prefill(Segment(TOKENS[:count])))
        batch.put(1, batch.prefill(Segment(rest, 1, model.freeze(rest, 1, before)), prefix, 0))
        yield batch.step(Layout([1, count], [count, 12], [0, 0]), [0, *TOKENS[12:][:count]], range(1, count + 1))


def test_no_call_leaves_the_fused_kernels_with_qwen_s_heads_and_keys(metal):
    folder = make_loud_model(Path("model"))
    with ModelHandle(str(folder), MLX, Path("cache"), "full", expand=False) as base:
        assert base.model.sliceable
        found = [step.read().logits for step in every_kind_of_call(base.model)]
    assert metal[True]
    assert not metal[False]
    exact = StockMlx(folder)
    exact.network.set_dtype(mx.float32)
    expected = exact.logits(TOKENS)[12:]
    assert max(distance(logits, expected[: len(logits)]) for logits in found) < 0.02


@pytest.mark.parametrize(("heads", "width", "fused"), [(4, 16, False), (2, 80, False), (2, 64, True), (16, 64, True)])
def test_other_heads_are_fused_or_in_float32(metal, heads, width, fused):
    shape = {"num_attention_heads": heads, "num_key_value_heads": 1, "head_dim": width}
    folder = make_tiny_model(Path("model"), "qwen3", layers=2, **shape)
    expected = StockMlx(folder).logits(TOKENS)[12:]
    with ModelHandle(str(folder), MLX, Path("cache"), "full") as base:
        assert base.model.sliceable
        for calls in metal.values():
            calls.clear()
        found = [step.read().logits for step in every_kind_of_call(base.model)]
    assert (bool(metal[True]), metal[False]) == (fused, [])
    assert max(distance(logits, expected[: len(logits)]) for logits in found) < 1e-4


def test_a_pass_has_one_attention_call_a_layer(metal):
    with ModelHandle(str(make_loud_model(Path("model"))), MLX, Path("cache"), expand=False) as base:
        batch = base.model.batch(4, [None])
        metal[True].clear()
        batch.step(Layout([1, 6, 1, 2], [0, 900, 30, 7], [0] * 4), [65] * 10).read()
    assert metal == {True: [(4, 7, 9, 128)] * 2, False: []}


@pytest.mark.parametrize("adapted", [False, True])
@pytest.mark.parametrize("lengths", [[1] * 24, [3, 1, 1] * 8])
def test_a_pass_has_about_as_many_graph_nodes_as_mlx_lm_s(metal, monkeypatch, adapted, lengths):
    from mlx_lm.models.cache import BatchKVCache

    def nodes(*arrays):
        mx.export_to_dot(dot := io.StringIO(), *arrays)
        return dot.getvalue().count("shape=rectangle")

    folder = make_tiny_model(Path("model"), width=256)
    with ModelHandle(str(folder), MLX, Path("cache"), expand=False) as base:
        model, counts = base.model, []
        lora = random_lora(model) if adapted else None
        for name in ("rms_norm", "rope"):  # Each of these is one node on Metal, and many here.
            monkeypatch.setattr(mx.fast, name, lambda x, *_, **__: -x)
        monkeypatch.setattr(mx.fast, "scaled_dot_product_attention", lambda q, k, v, **_: mx.depends(q, [k, v]))
        monkeypatch.setattr(mx, "async_eval", lambda tokens, finite, _: counts.append(nodes(tokens, finite)))
        model.batch(24, [lora]).step(Layout(lengths, list(range(24)), [0] * 24), [65] * sum(lengths))
        model.use(lora)
        caches, tokens = [BatchKVCache([0] * 24) for _ in range(model.layers)], mx.array([[65]] * 24)
        mx.eval(model.network(tokens, cache=caches), [cache.offset for cache in caches])
        assert counts[0] <= 1.25 * nodes(model.network(tokens, cache=caches).argmax(-1))


def test_doctor_notices_a_feed_that_falls_back(metal, monkeypatch):
    assert "within" in compare_feeds(MLX, Path("sound"))
    monkeypatch.setattr(layers, "VECTOR_THREADS", 64)
    with pytest.raises(HarnessError, match="5 tokens at once are off"):
        compare_feeds(MLX, Path("faulty"))


def test_dynamic_rope_takes_the_plain_path():
    folder = make_tiny_model(Path("model"), "llama", rope_scaling={"type": "dynamic", "factor": 2.0})
    with ModelHandle(str(folder), MLX, Path("cache")) as base:
        assert not base.model.sliceable


def test_float32_norms_beside_half_precision_weights_survive_freezing():
    file = make_tiny_model(Path("model"), dtype="float16") / "model.safetensors"
    save_file({name: w.astype("float32") if "norm" in name else w for name, w in load_file(file).items()}, file)
    with ModelHandle("model", MLX, Path("cache"), expand=False) as base:
        model, tokens = base.model, [5, 6, 7, 8]
        states = [model.prefill(Segment(tokens)), model.prefill(Segment(tokens, 2, model.freeze(tokens, 2)))]
        np.testing.assert_allclose(*model.advance(states, [[9], [9]]), atol=1e-3)
