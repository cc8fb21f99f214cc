"""What a guard is: its recipe keys, and hooks before the prompt, at each token and after the answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from harness.data.case import NO_TRACE, Case, GuardTrace
from harness.generation.decoding import Completion, DecodeJob
from harness.generation.local import LocalGenerator
from harness.guards.tokens import TokenText
from harness.guards.verifier import Verifier
from harness.settings import Settings


@dataclass(frozen=True)
class Draft:
    """An answer on its way through the guards."""

    case: Case
    """As it was given."""
    verifier: Verifier
    """The scorer, set to the case as the model was shown it."""
    written: str
    """What the model wrote."""
    text: str
    """What the guards so far have made of it."""
    finish_reason: str | None
    reasoning: str | None
    trace: GuardTrace = NO_TRACE
    base_answer: "Draft | None" = None
    """The base model's answer, where a guard `consults_base`."""


class Guard(Settings):
    """A guard that works on text, and so on any generator. Each hook does nothing unless it is overridden.

    Its fields are its keys in an arm's `guards`. The first is its switch, which is off at its default.
    """

    needs_logits: ClassVar[bool] = False

    @classmethod
    def switch(cls) -> str:
        return next(iter(cls.model_fields))

    @property
    def name(self) -> str:
        """As in 'grounded' or 'verify=withhold'."""
        value = getattr(self, self.switch())
        return self.switch() if value is True else f"{self.switch()}={value}"

    @property
    def consults_scorer(self) -> bool:
        """Whether it asks the scorer that also grades the arm, which the report then says."""
        return False

    @property
    def consults_base(self) -> bool:
        """Whether it needs the base model's answer, as `Draft.base_answer`."""
        return False

    def before(self, case: Case) -> Case:
        """The case as the model is to be shown it."""
        return case

    def after(self, draft: Draft) -> Draft:
        """The answer as the next guard, or the reader, is to get it."""
        return draft


class TokenGuard(Guard):
    """A guard that also acts at each token, which only a local model allows."""

    needs_logits: ClassVar[bool] = True

    def steer(self, job: DecodeJob, verifier: Verifier, generator: LocalGenerator, spelling: TokenText) -> DecodeJob:
        """The job, with this guard's prompts, logits processor or sampler."""
        return job

    def cache_key(self, verifiers: Sequence[Verifier]) -> object:
        """A JSON value that names everything, beyond the prompts, that `steer` makes the tokens depend on."""
        return self.model_dump()

    def record(self, draft: Draft, completion: Completion, spelling: TokenText) -> GuardTrace:
        """The draft's trace, with what this guard reads from the tokens."""
        return draft.trace
