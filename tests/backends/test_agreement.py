"""The two backends on the same unquantized model, through the shared training loop and decoder."""

from dataclasses import replace

import pytest

from harness.backends import select
from harness.backends.handle import ModelHandle
from harness.backends.tiny import make_tiny_model
from harness.data.case import Case
from harness.generation.local import LocalGenerator
from harness.generation.settings import GenerateSettings
from harness.guards.pipeline import answer_cases
from harness.training.loop import Trainer
from harness.training.settings import TrainSettings
from tests.backends.stock import needs_torch

CASES = [
    Case(str(n), ({"role": "user", "content": f"Report on lot {n * 37}{'!' * n}"},), "", reference=f"Lot {n * 37}.")
    for n in range(5)
]


def study(name, folder, scratch):
    settings = TrainSettings(steps=6, layers=2, batch_size=2, validate_every=3)
    with ModelHandle(str(folder), select(name), scratch, "full", expand=True) as base:
        lora, curves = Trainer(base, settings, CASES[:3], CASES[3:]).fit(name, 0, scratch / "checkpoint")
        plain = LocalGenerator(name, base, GenerateSettings(max_tokens=16), depth=1)
        tuned = plain.with_adapter(lora, [case.target for case in CASES[:3]])
        alone = replace(tuned, settings=GenerateSettings(max_tokens=16, batch_size=1, drafts=False), cached=False)
        texts = [[case.output for case in answer_cases(generator, CASES)] for generator in (plain, tuned, alone)]
    return [loss for _, loss in curves.losses + curves.validation], texts


@needs_torch
@pytest.mark.parametrize("family", ["qwen2", "qwen3", "mistral"])
def test_both_give_the_same_losses_and_greedy_text(family, tmp_path):
    folder = make_tiny_model(tmp_path / "model", family)
    (losses, texts), (torch_losses, torch_texts) = (study(name, folder, tmp_path / name) for name in ("mlx", "torch"))
    assert torch_losses == pytest.approx(losses, rel=1e-4)
    assert torch_texts == texts
    assert texts[0] != texts[1] == texts[2]
    assert len(set(texts[0])) > 1
