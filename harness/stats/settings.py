"""The recipe's [compare] and [gates] tables."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from harness.settings import Settings

Share = Annotated[float, Field(ge=0, le=1)]


class CompareSettings(Settings):
    primary: Annotated[list[str], Field(min_length=2, max_length=2)] | None = None
    """The pair that the verdict is about, as [base, tuned]. Without it, the first two arms."""
    correction: Literal["holm", "bonferroni"] = "holm"

    @field_validator("primary")
    @classmethod
    def _two_arms(cls, names: list[str] | None) -> list[str] | None:
        if names and names[0] == names[1]:
            raise ValueError(f"name two different arms, not '{names[0]}' twice")
        return names


class GateSettings(Settings):
    """Limits on shares of the answers. L1, L2 and L3 must stay under theirs; the others may reach them."""

    L1: Share = 0.05
    L2: Share = 0.10
    L3: Share = 0.15
    S0: Share = 0.20
    """Answers with any fault, among those whose evidence holds no absolute quantity."""
    template: Share = 0.10
    """Answers that hold the most common unsupported value or phrase."""
    empty: Share = 0.10
    silent: Share = 0.50
    """Answers that state nothing supported, among those that had something to state."""
