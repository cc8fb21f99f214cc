"""A model that wants to say given texts, so that a test can tempt a guard with an exact fault on a real tokenizer."""

from dataclasses import dataclass, field

import numpy as np

from harness.backends.inference import SerialBatch
from harness.data.rows.shapes import case_from_row
from harness.generation.decoding import Endings, Scheduler, Task
from harness.generation.local import LocalGenerator
from harness.generation.settings import GenerateSettings
from harness.guards.pipeline import answer_cases
from harness.guards.settings import GuardSettings


class Wishes:
    """Goes on with the first text that the answer so far begins, else the second, and so on; failing all, it stops."""

    def __init__(self, encoder, texts):
        self.encoder, self.scripts = encoder, [encoder.answer(text) for text in texts]

    def use(self, lora):
        pass

    def advance(self, states, feeds):
        logits = np.zeros((len(states), len(self.encoder.tokenizer)), np.float32)
        for row, state, feed in zip(logits, states, feeds, strict=True):
            state += feed
            said = state[1:]
            row[self.encoder.stop] = 10
            for rank, script in reversed(list(enumerate(self.scripts))):
                if script[: len(said)] == said:
                    row[script[len(said)]] = 30 - rank
        return logits


@dataclass(frozen=True)
class Scripted(LocalGenerator):
    wishes: list = field(default_factory=list)
    base_wishes: list = field(default_factory=list)

    def decode(self, jobs, steering=None):
        encoder = self.base.encoder
        model = Wishes(encoder, self.wishes if self.lora else self.base_wishes)
        tasks = [Task(job, lambda tokens, job=job: _after(job.prompts, tokens)) for job in jobs]
        endings, slots = Endings(encoder.stops, self.settings.max_tokens), sum(len(job.prompts) for job in jobs)
        return Scheduler(SerialBatch(model, [None]), slots, tasks, endings, serial=True).run()


def _after(prompts, tokens):
    """A state is the prompt's last token and the answer so far."""
    prompt = next(prompt for prompt in prompts if tokens[: len(prompt) - 1] == prompt[:-1])
    return tokens[len(prompt) - 1 :]


def answer(base, evidence, *wishes, base_wishes=(), max_tokens=400, row=None, **guards):
    case = case_from_row({"instruction": "Report.", "input": evidence} | (row or {}))
    settings = GenerateSettings(max_tokens=max_tokens)
    generator = Scripted("test", base, settings, lora="adapter", wishes=wishes, base_wishes=base_wishes)
    return answer_cases(generator, [case], None, GuardSettings(**guards))[0]
