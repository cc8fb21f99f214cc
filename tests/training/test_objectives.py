from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.backends import select
from harness.backends.examples import Example, encode
from harness.backends.handle import ModelHandle
from harness.data.rows.shapes import case_from_row
from harness.errors import HarnessError
from harness.training.adapter_store import TrainJob, open_adapter
from harness.training.loop import Trainer, initial_lora
from harness.training.objectives import OBJECTIVES, corrections
from harness.training.optimizer import Adam, flatten
from harness.training.settings import ObjectiveName, TrainSettings
from tests.backends.stock import BACKENDS, StockMlx, distance, random_lora

TOKENS = st.lists(st.integers(1, 4), max_size=8).map(lambda tokens: [*tokens, 0])


@pytest.fixture
def pairs(depot_rows):
    cases = [case_from_row(row, f"rows.jsonl:{line}") for line, row in enumerate(depot_rows[:3], 1)]
    return [replace(case, rejected=case.target.replace("has 2", "has about 9")) for case in cases]


@pytest.mark.parametrize("backend", BACKENDS)
def test_dpo_has_the_loss_and_the_gradient_of_mlx_lm_lora(backend, tiny_model, pairs, calls):
    select("mlx")
    peer = pytest.importorskip("mlx_lm_lora.trainer.dpo_trainer")
    import mlx.core as mx
    from mlx import nn
    from mlx.utils import tree_flatten

    settings = TrainSettings(
        steps=2, layers=2, rank=4, scale=2.0, batch_size=3, beta=0.3, likelihood=0.5, learning_rate=3e-4
    )
    with ModelHandle(str(tiny_model), select(backend), Path("cache"), "full") as base:
        parent, updates = random_lora(base.model), calls(Adam, "update")
        trainer = Trainer(base, settings, pairs, [])
        StockMlx.write(Path("parent"), parent, base)
        StockMlx.write(Path("first"), trainer.fit("", 0, Path("checkpoint"), parent, until=1)[0], base)
        curves = trainer.fit("", 0, Path("checkpoint"), parent)[1]
    policy, reference = (StockMlx(tiny_model, name).network for name in ("first", "parent"))

    def score(network, example):
        mask = mx.array([[0.0] * len(example.prompt) + [1.0] * len(example.answer)])
        return peer.get_token_scores(network, mx.array([example.prompt + example.answer]), mask).sum(-1), mask

    def loss_of(case):
        sides = [encode(base.encoder, one) for one in (case, replace(case, reference=case.rejected))]
        scores, masks = zip(*(score(network, side) for network in (policy, reference) for side in sides), strict=True)
        return peer.dpo_loss(*scores, *masks[:2], beta=0.3, delta=0)[0] - 0.5 * scores[0][0] / len(sides[0].answer)

    loss, grads = nn.value_and_grad(policy, lambda: sum(map(loss_of, pairs)) / len(pairs))()
    assert curves.losses[1][1] == pytest.approx(loss.item(), rel=1e-4)
    assert distance(updates[1][1], flatten({name: np.asarray(grad) for name, grad in tree_flatten(grads)})) < 1e-3


def test_a_pair_runs_its_prompt_and_its_reference_once(tiny_base, pairs, calls):
    frozen, scored = calls(tiny_base.model, "freeze"), calls(tiny_base.model, "log_probs")
    trainer = Trainer(tiny_base, TrainSettings(steps=9, layers=2, likelihood=0.0, learning_rate=1e-3), pairs, [])
    curves = trainer.fit("", 0, Path("a"))[1]
    trainer.fit("", 1, Path("b"))
    assert curves.losses[0][1] == pytest.approx(np.log(2), abs=1e-5)
    assert curves.losses[-1][1] < 0.3
    assert len(scored) == len(pairs)
    assert sum(len(tokens) for tokens, *_ in frozen) < sum(len(encode(tiny_base.encoder, case)) for case in pairs)


@pytest.mark.parametrize("name", OBJECTIVES)
@given(TOKENS, st.none() | TOKENS)
def test_the_weights_of_a_term_are_the_derivative_of_its_loss(name, target, rejected):
    other = Example([9], rejected) if rejected not in (None, target) else None
    term, random = OBJECTIVES[name](Example([9], target), other, TrainSettings()), np.random.default_rng(0)
    now, then, nudge = ([-random.random(len(one.answer)) for one in term.sequences] for _ in range(3))
    loss, weights = term.evaluate(now, then)
    moved = term.evaluate([a + 1e-6 * b for a, b in zip(now, nudge, strict=True)], then)[0]
    assert (moved - loss) / 1e-6 == pytest.approx(-sum(a @ b for a, b in zip(weights, nudge, strict=True)), abs=1e-4)
    assert term.count > 0


@pytest.mark.parametrize(
    ("rejected", "trained"),
    [
        ("has 95 vans [A1].", "21"),
        ("has 21 vans [B7].", "A1"),
        ("has 21 red vans [A1].", "v"),
        ("has 3 vans [A2].", "211"),
    ],
)
def test_corrections_fall_on_the_tokens_that_differ(rejected, trained):
    target = Example([1], list(b"has 21 vans [A1]."))
    term = corrections(target, Example([1], list(rejected.encode())), TrainSettings())
    ((span,), (weights,)) = term.sequences, term.weights
    assert bytes(np.compress(weights, span.answer).tolist()).decode() == trained
    assert (span.prompt + span.answer, term.count) == ((target.prompt + target.answer)[: len(span)], len(trained))


def test_rows_with_a_rejected_answer_train_with_dpo_and_are_remembered(tiny_base, pairs):
    mixed = [*pairs[:2], replace(pairs[2], rejected=None)]
    TrainJob(tiny_base, TrainSettings(steps=3, layers=1), mixed, []).run(Path("adapter"), 0)
    trained = open_adapter(Path("adapter"))
    assert (trained.adapter.record["recipe"]["objective"], trained.complete) == ("dpo", True)
    assert trained.adapter.lora.digest() != initial_lora(tiny_base.model, TrainSettings(layers=1), 0).digest()
    with pytest.raises(HarnessError, match=r"rows\.jsonl:3: has no rejected answer"):
        Trainer(tiny_base, TrainSettings(likelihood=0.0), mixed, [])


def test_whatever_changes_the_weights_changes_the_key(tiny_base, pairs):
    plain = [replace(case, rejected=None) for case in pairs]

    def key(cases, **settings):
        return TrainJob(tiny_base, TrainSettings(**settings), cases, []).key(0, None)

    other = [replace(case, rejected="No.") for case in pairs]
    keys = [
        key(plain),
        key(plain, steps=5),
        key(pairs),
        key(other),
        key(pairs, beta=0.5),
        key(pairs, objective="corrections"),
    ]
    assert len(set(keys)) == len(keys)
    assert key(plain) == key(plain, beta=0.5, objective="cross_entropy", max_length=99)
    assert key(plain * 50) == key(plain * 50, steps=150) != key(plain * 50, steps=120)


def test_a_recipe_can_name_every_objective():
    assert set(get_args(ObjectiveName)) == set(OBJECTIVES)


@pytest.mark.parametrize(("objective", "reads"), [("dpo", True), ("new", True), ("corrections", False), (None, False)])
def test_beta_decides_the_adapter_unless_the_objective_is_known_not_to_read_it(objective, reads):
    first, second = (TrainSettings(beta=beta).model_copy(update={"objective": objective}) for beta in (0.1, 0.2))
    assert (first.deciding([]) != second.deciding([])) == reads
