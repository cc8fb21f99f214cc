"""What a bug report needs to know about this machine, and whether a recipe can run on it."""

import contextlib
import io
import platform
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import psutil

from harness.adapters.store import read_adapter, write_adapter
from harness.backends import NEEDS, installed, select
from harness.backends.handle import ModelHandle
from harness.backends.inference import Layout
from harness.backends.machine import processor
from harness.backends.model import Backend
from harness.backends.protocol import Segment
from harness.backends.tiny import make_loud_model, make_tiny_model
from harness.cache import default_folder
from harness.data.case import Case, Message
from harness.errors import HarnessError
from harness.experiment.recipe import Recipe
from harness.generation.costs import ROWS, calibrate
from harness.generation.local import LocalGenerator
from harness.generation.settings import GenerateSettings
from harness.guards.pipeline import answer_cases
from harness.training.loop import Trainer
from harness.training.settings import TrainSettings

PACKAGES = {"mlx": ("mlx", "mlx-lm"), "torch": ("torch", "peft", "bitsandbytes")}


@dataclass(frozen=True)
class Check:
    name: str
    text: str
    failed: bool = False


def examine(recipe: Recipe) -> Iterator[Check]:
    """The checks, each as soon as it is known, so that a crash leaves the earlier ones on the screen."""
    yield Check("harness", f"{version('grounding-harness')} on Python {platform.python_version()}")
    yield Check("system", platform.platform())
    yield Check("processor", f"{processor()}, {psutil.cpu_count()} cores")
    yield Check(
        "memory", f"{_gb(psutil.virtual_memory().total)}, of which {_gb(psutil.virtual_memory().available)} free"
    )
    for name, packages in PACKAGES.items():
        yield Check(name, _versions(*packages) if installed(name) else f"not installed ({NEEDS[name][1]})")
    yield Check("libraries", _versions("transformers", "huggingface-hub", "safetensors", "numpy"))
    try:
        backend = select(recipe.backend)
    except (ImportError, OSError) as error:
        yield Check("backend", f"does not import ({error}). Install it again.", failed=True)
        return
    machine = backend.describe()
    details = ", ".join([machine["chip"], *(f"{key} {machine[key]}" for key in ("blas", "cuda") if key in machine)])
    yield Check("backend", f"{machine['backend']} on {machine['device']} ({details}), may use {_gb(backend.memory())}")
    for model in dict.fromkeys(arm.model or recipe.model for arm in recipe.arms.values()):
        yield from _model(recipe, model, backend)
    yield _attempt("attention", compare_feeds, backend)
    yield _attempt("self-test", self_test, backend)


def _model(recipe: Recipe, model: str, backend: Backend) -> Iterator[Check]:
    """Nothing but its configuration and tokenizer is fetched. Rows are taken to be as long as the recipe allows."""
    try:
        base = ModelHandle(
            model, backend, default_folder(), recipe.precision, trust_remote_code=recipe.trust_remote_code
        )
    except HarnessError as error:
        yield Check("model", f"not cached, so whether it fits is unknown. {error}")
        return
    yield Check("model", f"{base.name}: {'cached' if base.checkpoint.has_weights() else 'its weights are not cached'}")
    arms = [arm for arm in recipe.arms.values() if (arm.model or recipe.model) == model]
    longest, answer = min(recipe.train.max_length or 2048, base.planner.context), recipe.generate.max_tokens
    try:
        peaks = [
            base.planner.training(
                min(train.max_length or longest, base.planner.context),
                train.rows_per_step,
                base.layers - train.first_layer(base.layers),
                train.gradient_checkpointing,
            ).peak
            for arm in arms
            if (train := arm.train)
        ]
        batch = base.planner.batch_size(recipe.generate.batch_size, longest, answer)
    except HarnessError as error:
        yield Check("fits", f"no. {error}")
        return
    training = f"about {_gb(max(peaks))} to train, " if peaks else ""
    answering = f"{_gb(base.planner.generation_peak(batch, longest, answer))} to answer {batch} at a time"
    yield Check("fits", f"yes, with rows of {longest:,} tokens: {training}{answering}")
    if base.checkpoint.has_weights():
        yield _costs(base)


def _costs(base: ModelHandle) -> Check:
    try:
        with base, contextlib.redirect_stderr(io.StringIO()):
            table = calibrate(base).table
    except HarnessError as error:
        return Check("passes", f"FAILED: {error}", failed=True)
    pairs = ", ".join(f"{rows}: {cost:g}" for rows, cost in zip(ROWS, table, strict=True))
    return Check("passes", f"relative time by rows, kept in {base.cache / 'costs'}: {pairs}")


def _attempt(name: str, test: Callable[[Backend, Path], str], backend: Backend) -> Check:
    started = time.monotonic()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            seen = test(backend, Path(scratch))
    except Exception as error:  # Whatever breaks here is what the report is for.
        kind = "" if isinstance(error, HarnessError) else f"{type(error).__name__}: "
        return Check(name, f"FAILED: {kind}{error}", failed=True)
    return Check(name, f"passed in {time.monotonic() - started:.0f} s: {seen}")


def _versions(*packages: str) -> str:
    return ", ".join(f"{package} {version(package)}" for package in packages)


def _gb(size: int) -> str:
    return f"{size / 1e9:.1f} GB"


LONGEST_FEED = 9
FEED_TOLERANCE = 0.05
"""Rounding elsewhere stays under this, in bfloat16 too. Scores in half precision give several times as much."""


def compare_feeds(backend: Backend, scratch: Path) -> str:
    """Feed 1 to 9 tokens at once, to a batch and to one sequence, and compare with decoding them one at a time."""
    tokens = np.random.default_rng(0).integers(32, 127, 16 + LONGEST_FEED).tolist()
    prompt, feed, worst = tokens[:16], tokens[16:], 0.0
    with ModelHandle(str(make_loud_model(scratch / "model")), backend, scratch, expand=False) as base:
        _require_sliceable(base)
        model, batch = base.model, base.model.batch(2, [None])
        state = model.prefill(Segment(prompt))
        for slot in (0, 1):
            batch.put(slot, state)
        steps = [batch.step(Layout([1], [len(prompt) + at], [0]), [token], [0]) for at, token in enumerate(feed)]
        expected = np.concatenate([step.read().logits for step in steps])
        for count in range(1, LONGEST_FEED + 1):
            layout = Layout([count, 1], [len(prompt), len(prompt) // 2], [0, 0])
            together = batch.step(layout, [*feed[:count], 0], range(count)).read().logits
            for found in (together, model.advance([model.prefill(Segment([]), state)], [feed[:count]])):
                error = float(np.linalg.norm(found - expected[:count]) / np.linalg.norm(expected[:count]))
                if not error < FEED_TOLERANCE:
                    raise HarnessError(f"the logits of {count} tokens at once are off by {error:.0%}")
                worst = max(worst, error)
    return f"with Qwen2.5-7B's heads, feeds of 1 to {LONGEST_FEED} tokens are within {worst:.1%} of one at a time"


def _require_sliceable(base: ModelHandle) -> None:
    if not base.model.sliceable:
        raise HarnessError("running the model layer by layer disagrees with its own forward pass")


FACTS = {"Assay?": "98.5%", "Dose?": "40 mg"}
TRAINING = TrainSettings.model_validate(
    {"layers": 2, "steps": 50, "batch_size": 2, "scale": 2.0, "learning_rate": 8e-3}
    | {"bias_correction": True, "schedule": "linear", "clip": 1.0}
)


def self_test(backend: Backend, scratch: Path) -> str:
    """Returns what was seen, or raises HarnessError at the first thing that is wrong."""
    folder = make_tiny_model(  # Metal fuses no narrower heads.
        scratch / "model", "qwen3", dtype="float16", head_dim=64, num_attention_heads=2, num_key_value_heads=1
    )
    cases = [Case(ask, (Message(role="user", content=ask),), ask, reference=fact) for ask, fact in FACTS.items()]
    with ModelHandle(str(folder), backend, scratch, expand=False) as base, contextlib.redirect_stderr(io.StringIO()):
        _require_sliceable(base)
        lora, curves = Trainer(base, TRAINING, cases, cases).fit("the self-test", 0, scratch / "checkpoint")
        write_adapter(scratch / "adapter", lora, base, {})
        generator = LocalGenerator(
            "the self-test", base, GenerateSettings.model_validate({"max_tokens": 16}), cached=False
        )
        tuned = generator.with_adapter(read_adapter(scratch / "adapter").lora)
        before, after, again = (
            [case.output for case in answer_cases(one, cases)] for one in (generator, tuned, generator)
        )
        quantization = base.model.quantization
    fall = f"the loss went from {curves.validation[0][1]:.2f} to {curves.validation[-1][1]:.2f}"
    if after != list(FACTS.values()):
        raise HarnessError(f"{fall}, but the model answered {after}, not {list(FACTS.values())}")
    if before != again:
        raise HarnessError(f"the base model answered {before}, and then {again}")
    return f"on {quantization}, {fall} and the answers are the trained ones"
