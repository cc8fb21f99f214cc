from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.backends import select
from harness.training.loop import batches
from harness.training.optimizer import Adam, learning_rate
from harness.training.settings import TrainSettings

START, *GRADIENTS = np.random.default_rng(0).normal(size=(7, 20)).astype(np.float32)


def ours(**settings):
    adam = Adam({"w": START}, TrainSettings(learning_rate=0.01, **settings), len(GRADIENTS))
    for step, gradient in enumerate(GRADIENTS):
        adam.update(gradient, step)
    return adam.weights["w"]


def test_the_default_is_mlx_adam():
    select("mlx")
    import mlx.core as mx
    from mlx.optimizers import Adam as Stock

    weights, stock = {"w": mx.array(START)}, Stock(0.01)
    for gradient in GRADIENTS:
        weights = stock.apply_gradients({"w": mx.array(gradient)}, weights)
    np.testing.assert_allclose(ours(), weights["w"], atol=1e-5)


def test_with_bias_correction_decay_and_clipping_it_is_torch_adamw():
    torch = pytest.importorskip("torch")
    weight = torch.tensor(START, requires_grad=True)
    stock = torch.optim.AdamW([weight], 0.01, weight_decay=0.1)
    for gradient in GRADIENTS:
        weight.grad = torch.tensor(gradient)
        torch.nn.utils.clip_grad_norm_([weight], 4.0)
        stock.step()
    np.testing.assert_allclose(ours(bias_correction=True, weight_decay=0.1, clip=4.0), weight.detach(), atol=1e-5)


@pytest.mark.parametrize(
    ("schedule", "rates"), [("constant", [1, 1, 1]), ("linear", [1, 2 / 3, 1 / 3]), ("cosine", [1, 0.75, 0.25])]
)
def test_schedules(schedule, rates):
    settings = TrainSettings(learning_rate=1.0, warmup=2, schedule=schedule)
    assert [learning_rate(settings, step, 5) for step in range(5)] == pytest.approx([0.5, 1, *rates])


@given(st.integers(10, 60), st.integers(1, 9), st.integers(0, 99))
def test_every_epoch_holds_every_row_once_and_is_grouped_anew(rows, size, seed):
    order, steps = batches(rows, size, seed), -(-rows // size)
    first, second = list(islice(order, steps)), list(islice(order, steps))
    for epoch in (first, second):
        assert sorted(row for batch in epoch for row in batch) == list(range(rows))
    assert first != second
