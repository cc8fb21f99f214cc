"""A recipe's [train] table. The defaults are mlx-lm's way of training, at a size that suits a 16 GB Mac."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from harness.data.case import Case
from harness.settings import Settings

PROJECTIONS = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
STEPS, SCALE = 120, 20.0
ALTERNATIVES = (("steps", "epochs"), ("scale", "alpha"))

ObjectiveName = Literal["cross_entropy", "dpo", "corrections"]
"""The keys of `OBJECTIVES`."""


class TrainSettings(Settings):
    rank: int = Field(default=8, ge=1, description="The rank of the adapter.")
    layers: Annotated[int, Field(ge=1)] | Literal["all"] = Field(
        default=8, description="How many of the last layers to adapt, or all."
    )
    modules: list[str] = Field(
        default=PROJECTIONS,
        min_length=1,
        description="The linear modules to adapt; where a model lacks the default ones, all but routers.",
    )
    scale: float | None = Field(
        default=None, gt=0, description=f"The adapter's multiplier, as in MLX; {SCALE:g} unless alpha is set."
    )
    alpha: float | None = Field(default=None, gt=0, description="The same as in PEFT: scale is alpha / rank.")
    dropout: float = Field(default=0.0, ge=0, lt=1, description="Dropout on the adapter's input.")
    steps: int | None = Field(
        default=None, ge=1, description=f"Optimizer updates; unless epochs is set, one epoch and at least {STEPS}."
    )
    epochs: float | None = Field(default=None, gt=0, description="Passes over the data, in place of steps.")
    batch_size: int = Field(default=1, ge=1, description="Rows in a batch.")
    accumulation: int = Field(default=1, ge=1, description="Batches in an update, averaged by token.")
    learning_rate: float = Field(default=1e-4, gt=0, description="Adam's learning rate.")
    schedule: Literal["constant", "linear", "cosine"] = Field(
        default="constant", description="How the rate falls to zero."
    )
    warmup: int = Field(default=0, ge=0, description="Steps over which the rate rises first.")
    bias_correction: bool = Field(default=False, description="Adam's bias correction: off in mlx-lm, on in torch.")
    weight_decay: float = Field(default=0.0, ge=0, description="Decoupled weight decay, which makes it AdamW.")
    clip: float | None = Field(default=None, gt=0, description="The largest gradient norm.")
    objective: ObjectiveName | None = Field(
        default=None, description="The loss; unset, dpo where rows have a rejected answer, else cross_entropy."
    )
    beta: float = Field(default=0.1, gt=0, description="DPO's beta: the higher, the nearer it stays to its start.")
    likelihood: float = Field(default=1.0, ge=0, description="The weight of the target's cross-entropy beside DPO.")
    citation_weight: float = Field(
        default=1.0, gt=0, description="How many times the tokens of a target's citations count in its cross-entropy."
    )
    max_length: int | None = Field(
        default=None, ge=2, description="The most tokens in a row; unset, what the model and the memory allow."
    )
    gradient_checkpointing: bool | None = Field(
        default=None, description="Recompute to save memory; unset, only if needed."
    )
    validate_every: int = Field(
        default=60, ge=1, description="Steps between validations, besides the first and the last."
    )
    validation_rows: int = Field(default=25, ge=0, description="The most rows in a validation.")
    checkpoint_every: int = Field(default=10, ge=1, description="Steps between checkpoints.")

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        for first, second in ALTERNATIVES:
            if getattr(self, first) is not None and getattr(self, second) is not None:
                raise ValueError(f"set {first} or {second}, not both")
        return self

    @property
    def multiplier(self) -> float:
        return self.alpha / self.rank if self.alpha else self.scale or SCALE

    @property
    def rows_per_step(self) -> int:
        return self.batch_size * self.accumulation

    def total_steps(self, rows: int) -> int:
        epoch = math.ceil(rows / self.rows_per_step)
        return math.ceil(self.epochs * epoch) if self.epochs else self.steps or max(STEPS, epoch)

    def objective_for(self, cases: Sequence[Case]) -> str:
        return self.objective or ("dpo" if any(case.rejected is not None for case in cases) else "cross_entropy")

    def unused_keys(self, cases: Sequence[Case]) -> set[str]:
        """The keys that the objective is known not to read. A new objective is taken to read them all."""
        return {"beta", "likelihood"} if self.objective_for(cases) in ("cross_entropy", "corrections") else set()

    def first_layer(self, depth: int) -> int:
        return 0 if self.layers == "all" else max(depth - self.layers, 0)

    def deciding(self, cases: Sequence[Case]) -> dict[str, object]:
        """The settings that the weights trained on these cases depend on. One that has no effect is left out."""
        aside = {"max_length", "gradient_checkpointing", "validate_every", "validation_rows", "checkpoint_every"}
        found = self.model_dump(exclude=aside | self.unused_keys(cases) | {"objective", "citation_weight"})
        if self.citation_weight != 1:
            found["citation_weight"] = self.citation_weight
        if not self.epochs and (steps := self.total_steps(len(cases))) != STEPS:
            found["steps"] = steps
        if (objective := self.objective_for(cases)) != "cross_entropy":
            found["objective"] = objective
        return found
