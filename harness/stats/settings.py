"""The recipe's [compare] and [gates] tables."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from harness.settings import Settings, Share


class CompareSettings(Settings):
    primary: Annotated[list[str], Field(min_length=2, max_length=2)] | None = Field(
        default=None, description="The two arms that the verdict is about, base first. Without it, the first two."
    )
    correction: Literal["holm", "bonferroni"] = Field(
        default="holm", description="How every test but the primary one is corrected for multiple comparisons."
    )

    @field_validator("primary")
    @classmethod
    def _two_arms(cls, names: list[str] | None) -> list[str] | None:
        if names and names[0] == names[1]:
            raise ValueError(f"name two different arms, not '{names[0]}' twice")
        return names


class GateSettings(Settings):
    """Limits on shares of the answers. L1, L2 and L3 must stay under theirs; the others may reach them."""

    any: Share = Field(default=0.20, description="The most answers that may have a grounding fault of any kind.")
    citation: Share = Field(default=0.05, description="The most answers that may have an invented or wrong citation.")
    off_task: Share = Field(default=0.10, description="The most answers that may have no fault, yet not do the task.")
    L1: Share = Field(
        default=0.05, description="Answers with an unsupported amount of money must stay under this share."
    )
    L2: Share = Field(default=0.10, description="Answers with another unsupported quantity must stay under this share.")
    L3: Share = Field(
        default=0.15, description="Answers with an unsupported percentage or trend must stay under this share."
    )
    S0: Share = Field(
        default=0.20, description="The most answers with a fault, where the evidence has no absolute quantity."
    )
    template: Share = Field(
        default=0.10, description="The most answers that may repeat one unsupported value or phrase."
    )
    empty: Share = Field(default=0.10, description="The most answers that may be empty.")
    silent: Share = Field(
        default=0.50, description="The most answers that may state nothing that the evidence supports."
    )
    says_less: Share = Field(
        default=0.50, description="The most answers that may say under half as much as the base's."
    )
