from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from harness.backends.examples import encode
from harness.backends.memory import OutOfMemory
from harness.data.rows.shapes import case_from_row
from harness.errors import HarnessError
from harness.training.loop import Trainer, initial_lora, length_limit, make_term
from harness.training.optimizer import Adam
from harness.training.settings import TrainSettings


@pytest.fixture
def cases(depot_rows):
    return [case_from_row(row, f"rows.jsonl:{line}") for line, row in enumerate(depot_rows[:7], 1)]


@pytest.fixture
def fit(tiny_base, cases):
    def fit(checkpoint="checkpoint", **settings):
        settings = TrainSettings(**{"steps": 6, "layers": 2} | settings)
        return Trainer(tiny_base, settings, cases[:5], cases[5:]).fit("test", 0, Path(checkpoint))

    return fit


def test_the_loss_is_the_stock_forward_pass_on_answers_and_stops_averaged_by_token(tiny_base, cases, fit):
    import mlx.core as mx
    from mlx import nn

    losses = []
    for example in (encode(tiny_base.encoder, case) for case in cases[:5]):
        logits = tiny_base.model.network(mx.array([example.prompt + example.answer]))[0, len(example.prompt) - 1 : -1]
        losses += nn.losses.cross_entropy(logits, mx.array(example.answer)).tolist()
    assert fit(steps=1, accumulation=5)[1].losses == [(1, pytest.approx(np.mean(losses), abs=1e-4))]


def test_it_learns_and_validates_the_final_weights(fit):
    curves = fit(steps=25, learning_rate=1e-3, validate_every=20)[1]
    assert [step for step, _ in curves.validation] == [0, 20, 25]
    assert curves.validation[-1][1] < curves.validation[0][1] / 2


def test_frozen_layers_run_once_a_row_and_never_for_a_second_adapter(tiny_base, fit, calls):
    frozen = calls(tiny_base.model, "freeze")
    first = fit("a", steps=15)[0]
    assert len(frozen) == 7 + 1  # The rows, and the prefix that they share.
    assert fit("b", steps=15)[0].digest() == first.digest()
    assert len(frozen) == 8


def test_a_damaged_cache_entry_changes_nothing(fit):
    expected = fit("a")[0].digest()
    for entry in Path("cache/frozen").iterdir():
        entry.write_bytes(entry.read_bytes()[:900] + b"damage" + entry.read_bytes()[906:])
    assert fit("b")[0].digest() == expected


@pytest.mark.parametrize("damaged", [False, True])
def test_a_resume_ends_with_the_same_adapter(fit, monkeypatch, calls, damaged):
    settings = {"steps": 9, "dropout": 0.2, "batch_size": 2, "checkpoint_every": 4, "schedule": "cosine"}
    expected, curves = fit("whole", **settings)
    update = Adam.update

    def interrupted(self, gradient, step):
        if step == 6:
            raise KeyboardInterrupt
        update(self, gradient, step)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Adam, "update", interrupted)
        fit(**settings)
    if damaged:
        Path("checkpoint").write_bytes(Path("checkpoint").read_bytes()[:-99])
    updates = calls(Adam, "update")
    resumed, resumed_curves = fit(**settings)
    assert (resumed.digest(), resumed_curves, len(updates)) == (expected.digest(), curves, 9 if damaged else 5)


def test_an_overlong_row_is_named_before_the_model_loads(tiny_base, fit):
    with pytest.raises(HarnessError, match=r"rows\.jsonl:3: 'Alder-cranes' has \d+ tokens"):
        fit(max_length=40)
    assert "model" not in vars(tiny_base)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_loss_that_is_not_finite_stops_the_run(fit):
    with pytest.raises(HarnessError, match="not finite"):
        fit(learning_rate=1e30)


def test_less_than_one_epoch_is_said(fit, capsys):
    fit(steps=2)
    assert "less than one epoch" in capsys.readouterr().err


def test_bare_module_names_adapt_exactly_those_modules(tiny_base):
    lora = initial_lora(tiny_base.model, TrainSettings(layers=1, modules=["q_proj", "mlp.up_proj"]), 0)
    assert lora.modules == ["model.layers.2.mlp.up_proj", "model.layers.2.self_attn.q_proj"]
    with pytest.raises(HarnessError, match="Choose from down_proj"):
        initial_lora(tiny_base.model, TrainSettings(modules=["query"]), 0)


def test_stopping_on_the_way_keeps_that_step_and_changes_nothing(tiny_base, cases, calls):
    settings = TrainSettings(steps=9, layers=1, schedule="cosine", checkpoint_every=4, validate_every=3)
    trainer = Trainer(tiny_base, settings, cases[:5], cases[5:])

    def fit(checkpoint, until=None):
        lora, curves = trainer.fit("test", 0, Path(checkpoint), until=until)
        return lora.digest(), curves

    whole, second, updates = fit("whole"), fit("second", 2), calls(Adam, "update")
    stops = [fit("parts", until) for until in (3, 5, None)]
    assert (stops[2], [len(curves.losses) for _, curves in stops]) == (whole, [3, 5, 9])
    assert (fit("parts", 3), fit("parts", 5), len(updates)) == (stops[0], stops[1], 9)
    assert fit("parts", 2) == second


def test_timing_leaves_the_adapter_as_it_would_be(tiny_base, cases, fit):
    expected = fit("a")[0].digest()
    timing = Trainer(tiny_base, TrainSettings(steps=6, layers=2), cases[:5], cases[5:]).time_steps(0)
    assert 0 < timing.later <= timing.first_epoch
    assert fit("b")[0].digest() == expected


def test_the_default_is_at_least_one_epoch():
    assert [TrainSettings(batch_size=2).total_steps(rows) for rows in (30, 3501)] == [120, 1751]


def test_the_length_limit_is_the_longest_row_that_trains(tiny_base):
    tiny_base.planner = replace(tiny_base.planner, available=10**12)
    assert [length_limit(tiny_base, TrainSettings(max_length=n)) for n in (50, None, 10**6)] == [50, 32768, 32768]
    tiny_base.planner = replace(tiny_base.planner, available=tiny_base.planner.training_peak(700, 3, True))
    assert length_limit(tiny_base, TrainSettings()) == 700
    assert tiny_base.planner.training(700, 1, 3, None).checkpointing
    with pytest.raises(HarnessError, match="needs about"):
        tiny_base.planner.training(701, 1, 3, None)


def test_a_full_device_gets_a_smaller_plan_and_the_same_losses(tiny_base, fit, monkeypatch, capsys):
    expected, original = fit("a", batch_size=3)[1].losses, tiny_base.model.gradients

    def cramped(rows, weights, seed, checkpointing, most=1):
        if len(rows) > most or not checkpointing:
            raise OutOfMemory
        return original(rows, weights, seed, checkpointing)

    monkeypatch.setattr(tiny_base.model, "gradients", cramped)
    np.testing.assert_allclose(fit("b", batch_size=3)[1].losses, expected, rtol=1e-3)
    assert capsys.readouterr().err.count("ran out of memory, so training goes on") == 2
    monkeypatch.setattr(tiny_base.model, "gradients", partial(cramped, most=0))
    with pytest.raises(HarnessError, match="ran out of memory"):
        fit("c")


def test_citation_weight_falls_on_the_citations_alone(tiny_base):
    target = "It has 21 vans [A-1]. It has 3 bays [B-22]."
    case = case_from_row({"source": "[A-1] It has 21 vans.\n[B-22] It has 3 bays.", "output": target})
    (weights,) = make_term(tiny_base, TrainSettings(citation_weight=3.0), case, "cross_entropy").weights
    assert "".join(letter for letter, weight in zip(target, weights, strict=False) if weight == 3) == "[A-1][B-22]"
    assert set(weights) == {1, 3}
