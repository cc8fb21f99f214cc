"""One contract for both backends, on tiny models, against the stock library's own forward and backward pass."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from harness.backends import select
from harness.backends.handle import ModelHandle
from harness.backends.model import Model
from harness.backends.prefix_tree import PrefixTree
from harness.backends.protocol import Lora, Row, Segment
from harness.backends.tiny import make_tiny_model
from tests.backends.stock import BACKENDS, STOCK, distance, gradients, random_lora, summed_loss, tiny_model

SLIDING = {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention", "sliding_attention"]}
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
VARIANTS = {
    **{f"{family}-packed": (family, False, {}) for family in ("qwen2", "qwen3", "mistral")},
    **{f"{family}-expanded": (family, True, {}) for family in ("qwen2", "qwen3", "mistral")},
    "llama3-tied": ("llama", True, {"tied": True, "rope_scaling": LLAMA3 | {"original_max_position_embeddings": 32}}),
    "float16": ("qwen2", False, {"dtype": "float16"}),
    "bfloat16": ("qwen3", False, {"dtype": "bfloat16"}),
    "sliding-window": ("mistral", False, SLIDING),
}
RANDOM = np.random.default_rng(0)
SHORT, LONG = RANDOM.integers(32, 127, 23).tolist(), RANDOM.integers(32, 127, 150).tolist()
ROWS = [Row(Segment(SHORT), SHORT[-5:]), Row(Segment(LONG), LONG[-130:]), Row(Segment(SHORT[:1]), [65])]


@dataclass
class Subject:
    model: Model
    lora: Lora
    stock: object
    plain_logits: np.ndarray
    tolerance: float

    def logits(self, state, tokens):
        return self.model.advance([state], [tokens])

    def agrees(self, found, expected):
        return distance(found, expected) < self.tolerance

    def agrees_on_gradients(self, found, expected):
        return found.keys() == expected.keys() and all(
            found[name].dtype == np.float32 and distance(found[name], expected[name]) < 3 * self.tolerance
            for name in expected
        )


@pytest.fixture(scope="module", params=BACKENDS)
def backend(request):
    return request.param


@pytest.fixture(scope="module", params=VARIANTS)
def loaded(request, backend, tmp_path_factory):
    family, expand, settings = VARIANTS[request.param]
    root, stock = tmp_path_factory.mktemp("contract"), STOCK[backend]
    folder = tiny_model(root / "model", family, **settings)
    with ModelHandle(str(folder), select(backend), root / "cache", expand=expand) as base:
        assert base.model.sliceable == (settings is not SLIDING)
        lora = random_lora(base.model)
        stock.write(root / "adapter", lora, base)
        plain, adapted = (stock(folder, adapter, True, expand) for adapter in (None, root / "adapter"))
        tolerance = 2e-4 if not plain.half else 2e-2 if settings.get("dtype") == "float16" else 1e-1
        yield Subject(base.model, lora, adapted, plain.logits(SHORT), tolerance)


@pytest.fixture
def subject(loaded):
    loaded.model.use(loaded.lora)
    return loaded


def test_it_describes_a_4_bit_model(subject):
    assert subject.model.quantization in ("nf4", "mlx affine 4-bit, groups of 64")
    assert subject.model.layers == 3
    assert len(subject.model.linears()) == 21
    assert subject.model.linears()["model.layers.2.mlp.down_proj"] == (128, 64)


def test_logits_are_the_stock_ones_with_and_without_the_adapter(subject):
    model, adapted = subject.model, subject.stock.logits(SHORT)
    assert not subject.agrees(adapted, subject.plain_logits)
    other = random_lora(model, first=0, keys=("v_proj",))
    for lora, expected in ((subject.lora, adapted), (None, subject.plain_logits), (subject.lora, adapted)):
        model.use(other)
        model.use(lora)
        found = subject.logits(model.prefill(Segment([])), SHORT)
        assert found.dtype == np.float32
        assert subject.agrees(found, expected)


def test_sequences_in_one_pass_do_not_see_each_other(subject):
    model, short, long = subject.model, subject.stock.logits(SHORT), subject.stock.logits(LONG)
    states = [model.prefill(Segment(SHORT[:9])), model.prefill(Segment(LONG[:140]))]
    first = model.advance(states, [SHORT[9:10], LONG[140:144]])
    second = model.advance(states[::-1], [LONG[144:145], SHORT[10:]])
    assert subject.agrees(first, np.concatenate([short[9:10], long[140:144]]))
    assert subject.agrees(second, np.concatenate([long[144:145], short[10:]]))


def test_loss_and_gradients_are_the_stock_ones_after_a_validation_pass(subject):
    parts = [subject.stock.gradients(row.segment.tokens, row.labels) for row in ROWS]
    loss = sum(part[0] for part in parts)
    grads = {name: sum(part[1][name] for part in parts) for name in parts[0][1]}
    assert subject.agrees(summed_loss(subject.model, ROWS), loss)
    for checkpointing in (False, True):
        found_loss, found = gradients(subject.model, ROWS, 0, checkpointing)
        assert subject.agrees(found_loss, loss)
        assert subject.agrees_on_gradients(found, grads)


def test_dropout_follows_the_seed_and_stays_out_of_validation(subject):
    model, rows = subject.model, ROWS[:1]
    without = summed_loss(model, rows)
    model.use(replace(subject.lora, dropout=0.5))
    first, again, other = (gradients(model, rows, seed, False) for seed in (1, 1, 2))
    assert first[0] == again[0] != other[0]
    assert all(np.array_equal(first[1][name], again[1][name]) for name in first[1])
    assert subject.agrees_on_gradients(gradients(model, rows, 1, True)[1], first[1])
    assert summed_loss(model, rows) == without


def test_new_weights_take_effect_and_are_copied(subject):
    model, rows = subject.model, ROWS[:1]
    before, grads = gradients(model, rows, 0, False)
    stepped = {name: weight - 2e-4 * grads[name] for name, weight in subject.lora.weights.items()}
    model.use(replace(subject.lora, weights=stepped))
    after = summed_loss(model, rows)
    for weight in stepped.values():
        weight[:] = 0
    assert summed_loss(model, rows) == after < before


def test_frozen_layers_and_a_shared_prefix_change_nothing(subject):
    model, expected = subject.model, subject.stock.logits(LONG)
    if not model.sliceable:
        pytest.skip("the plain path freezes no layers")
    opening = model.freeze(LONG[:20], 1)
    rest = model.freeze(LONG[20:140], 1, opening)
    prefix = model.prefill(Segment(LONG[:20], 1, opening))
    state, twin = model.prefill(Segment(LONG[20:140], 1, rest), prefix), model.prefill(Segment([]), prefix)
    assert subject.agrees(subject.logits(twin, LONG[20:30]), expected[20:30])
    assert subject.agrees(subject.logits(state, LONG[140:]), expected[140:])
    assert subject.agrees(subject.logits(prefix, LONG[20:24]), expected[20:24])

    hidden = {"hidden": np.concatenate([opening["hidden"], rest["hidden"]])}
    loss, grads = gradients(model, [Row(Segment(LONG[:140], 1, hidden), SHORT)], 0, False)
    stock_loss, stock_slopes = subject.stock.gradients(LONG[:140], SHORT)
    assert subject.agrees(loss, stock_loss)
    assert subject.agrees_on_gradients(grads, stock_slopes)


def test_a_state_grows_past_its_first_allocation(backend, tmp_path):
    folder, tokens = make_tiny_model(tmp_path / "model"), LONG * 4
    with ModelHandle(str(folder), select(backend), tmp_path, "full", expand=True) as base:
        assert base.model.quantization == "none"
        state = base.model.prefill(Segment([]))
        found = [base.model.advance([state], [tokens[start : start + 100]]) for start in range(0, 600, 100)]
    assert distance(np.concatenate(found), STOCK[backend](folder).logits(tokens)) < 2e-4


@pytest.mark.parametrize("known", [True, False])
def test_rows_that_start_alike_are_computed_once_and_weighted_each_on_its_own(subject, known):
    stem, answer = LONG[:70], LONG[70:80]
    texts = [
        (stem, answer),
        (stem, answer[:4] + SHORT[:3]),
        (stem[:30] + SHORT, answer),
        (stem, answer),
        (stem, answer[:2]),
    ]
    rows = [Row(Segment(prompt + labels[:-1]), labels) for prompt, labels in texts]
    assert len(PrefixTree(rows).positions) == 79 + 3 + 23 + 9
    parts, factors = [subject.stock.gradients(row.segment.tokens, row.labels) for row in rows], [1, -0.5, 2, 0.25, 3]
    weights = [np.full(len(row.labels), factor) for row, factor in zip(rows, factors, strict=True)]
    log_probs, found = subject.model.gradients(rows, weights if known else lambda _: weights, 0, False)
    assert subject.agrees([-own.sum() for own in log_probs], [loss for loss, _ in parts])
    expected = {name: sum(k * part[1][name] for k, part in zip(factors, parts, strict=True)) for name in found}
    assert subject.agrees_on_gradients(found, expected)
