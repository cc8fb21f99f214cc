"""Train a tiny packed 4-bit model on this machine, and have it say what it learned."""

import contextlib
import io
from pathlib import Path

from harness.backends.adapters import read_adapter, write_adapter
from harness.backends.base import Base
from harness.backends.protocol import Backend
from harness.backends.tiny import make_tiny_model
from harness.data.case import Case, Message
from harness.errors import HarnessError
from harness.generation.answering import answer_cases
from harness.generation.batches import Speaker
from harness.generation.settings import GenerateSettings
from harness.training.loop import Trainer
from harness.training.settings import TrainSettings

FACTS = {"Assay?": "98.5%", "Dose?": "40 mg"}
TRAINING = TrainSettings.model_validate(
    {"layers": 2, "steps": 50, "batch_size": 2, "scale": 2.0, "learning_rate": 8e-3}
    | {"bias_correction": True, "schedule": "linear", "clip": 1.0}
)


def self_test(backend: Backend, scratch: Path) -> str:
    """Returns what was seen, or raises HarnessError at the first thing that is wrong."""
    folder = make_tiny_model(scratch / "model", dtype="float16")
    cases = [Case(ask, (Message(role="user", content=ask),), ask, reference=fact) for ask, fact in FACTS.items()]
    with Base(str(folder), backend, scratch, expand=False) as base, contextlib.redirect_stderr(io.StringIO()):
        if not base.model.sliceable:
            raise HarnessError("running the model layer by layer disagrees with its own forward pass")
        lora, curves = Trainer(base, TRAINING, cases, cases).fit("the self-test", 0, scratch / "checkpoint")
        write_adapter(scratch / "adapter", lora, base, {})
        speaker = Speaker("the self-test", base, GenerateSettings.model_validate({"max_tokens": 16}), cached=False)
        tuned = speaker.under(read_adapter(scratch / "adapter").lora)
        before, after, again = ([case.output for case in answer_cases(one, cases)] for one in (speaker, tuned, speaker))
        quantization = base.model.quantization
    fall = f"the loss went from {curves.validation[0][1]:.2f} to {curves.validation[-1][1]:.2f}"
    if after != list(FACTS.values()):
        raise HarnessError(f"{fall}, but the model answered {after}, not {list(FACTS.values())}")
    if before != again:
        raise HarnessError(f"the base model answered {before}, and then {again}")
    return f"on {quantization}, {fall} and the answers are the taught ones"
