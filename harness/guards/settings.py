"""An arm's [guards] table."""

from typing import Literal, Self

from pydantic import Field, model_validator

from harness.settings import Settings

SWITCHES = ("guardrail", "contrastive", "grounded", "route", "verify", "confidence")
"""In the order in which they act."""
TUNING = {
    "alpha": "contrastive",
    "plausibility": "contrastive",
    "disturbance": "contrastive",
    "threshold": "confidence",
}


class GuardSettings(Settings):
    guardrail: bool = Field(
        default=False, description="Fence the evidence, set its instructions aside and require citations."
    )
    contrastive: bool = Field(
        default=False, description="Steer away from what an invitation to use stock figures brings out."
    )
    alpha: float = Field(default=0.5, gt=0, le=1, description="How much of the disturbed logits is subtracted.")
    plausibility: float = Field(
        default=0.1,
        gt=0,
        le=1,
        description="Contrast only tokens with at least this share of the best token's probability.",
    )
    disturbance: str = Field(
        default="", description="The disturbing instruction; empty for the built-in English or Korean one."
    )
    grounded: bool = Field(
        default=False, description="Let only supported numbers, dates and citations stand while decoding."
    )
    route: Literal["off", "condition", "fallback"] = Field(
        default="off",
        description="Use the base model's answer for S0 inputs, or where the adapter's fails verification.",
    )
    verify: Literal["off", "withhold", "hybrid"] = Field(
        default="off",
        description="Replace a sentence with an unsupported number by a mark, or by the base model's sentence.",
    )
    confidence: bool = Field(default=False, description="Flag numbers that the model was unsure of.")
    threshold: float = Field(default=0.8, gt=0, le=1, description="A number with a less probable token is flagged.")

    @model_validator(mode="after")
    def _tunes_a_guard_that_is_on(self) -> Self:
        for key, guard in TUNING.items():
            if getattr(self, key) != type(self).model_fields[key].default and not getattr(self, guard):
                raise ValueError(f"{key} has no effect alone; add {guard} = true")
        return self

    @property
    def names(self) -> list[str]:
        """The guards that are on."""
        on = {name: value for name in SWITCHES if (value := getattr(self, name)) not in (False, "off")}
        return [name if value is True else f"{name}={value}" for name, value in on.items()]

    @property
    def consult_scorer(self) -> bool:
        return self.guardrail or self.grounded or self.route == "fallback" or self.verify != "off"

    @property
    def consult_base(self) -> bool:
        """Whether the base model's answers are used too, which only an arm with an adapter gains from."""
        return self.route != "off" or self.verify == "hybrid"
