"""A recipe's [teach] table."""

from typing import Literal, get_args

from pydantic import Field

from harness.generation.server import ServerSettings
from harness.settings import Share
from harness.training.settings import ObjectiveName

Variation = Literal["phrasing", "order", "names", "figures", "ids"]
TRAINING = {
    "layers": "all",
    "learning_rate": 5e-5,
    "schedule": "cosine",
    "epochs": 1.0,
    "clip": 1.0,
    "citation_weight": 3.0,
}
"""What [train] defaults to for an arm that is taught."""


class TeachSettings(ServerSettings):
    examples: int | None = Field(
        default=None, ge=1, description="Training rows to make; by default 300, or one for each request if more."
    )
    references: bool = Field(default=True, description="Use the targets that the rows have. false reads none of them.")
    teacher: Literal["auto", "base", "sentences"] = Field(
        default="auto",
        description="Who answers a request with no target. auto is the server if one is named, else the base model "
        "if enough of its answers are usable, else sentences selected from the evidence.",
    )
    vary: list[Variation] = Field(default=list(get_args(Variation)), description="What differs from row to row.")
    distractors: Share = Field(default=0.1, description="The share of rows with a note that the target ignores.")
    unanswerable: Share = Field(default=0.03, description="The share of rows whose evidence lacks the answer.")
    injections: Share = Field(default=0.0, description="The share of rows with an instruction planted in the evidence.")
    rounds: int = Field(default=1, ge=0, description="Rounds of training on corrections of the model's own answers.")
    samples: int = Field(default=64, ge=1, description="Training requests that the model answers in each round.")
    temperature: float = Field(default=0.7, ge=0, description="Of those answers. Evaluation is always greedy.")
    objective: ObjectiveName = Field(default="corrections", description="The loss in those rounds.")
    validation_topics: int | None = Field(
        default=None, ge=0, description="Training topics set aside to choose the adapter; by default a fifth."
    )
    validation_cases: int = Field(default=24, ge=1, description="The most cases that each checkpoint answers.")

    @classmethod
    def own_keys(cls) -> set[str]:
        """Those that do not name a server, and so may stand on a model card."""
        return cls.model_fields.keys() - ServerSettings.model_fields.keys()
