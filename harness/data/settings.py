"""The [data] and [split] tables of a recipe."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from harness.data.reader import check_columns
from harness.errors import HarnessError
from harness.settings import Location, Settings


def _known_fields(columns: dict[str, str]) -> dict[str, str]:
    try:
        check_columns(columns)
    except HarnessError as error:
        raise ValueError(str(error)) from None
    return columns


Columns = Annotated[dict[str, str], AfterValidator(_known_fields)]
Count = Annotated[int, Field(ge=1)]
Restraint = Literal["withhold", "change"]


class Source(Settings):
    """Rows from a file or folder, or from a generator. A bare string is a path."""

    path: Location | None = None
    generate: str | None = None
    rows: Count | None = None
    """How many rows to generate, or to sample from the file."""
    grounded: bool = True
    columns: Columns = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str | Path) else value

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.path is None) == (self.generate is None):
            raise ValueError("give either path or generate")
        if self.generate and not self.rows:
            raise ValueError("say how many rows to generate, as in rows = 100")
        return self


Sources = Annotated[list[Source], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]
"""One source, or a list of them."""


class DataSettings(Settings):
    task: Location | None = None
    cases: Sources = Field(default_factory=list)
    """Rows to be split by topic."""
    train: Sources = Field(default_factory=list)
    validation: Sources = Field(default_factory=list)
    eval: Sources = Field(default_factory=list)
    columns: Columns = Field(default_factory=dict)
    markers: list[str] = Field(default_factory=list)
    """Block markers for rows that name none, the evidence's first."""
    phrasings: Count = 1
    """How many of a task's phrasings each training request gets."""
    unsupported: Literal["stop", "drop", "keep"] = "stop"
    """What to do about training targets that state what their evidence lacks."""
    restraint: list[Restraint] = Field(default_factory=list)
    """Kinds of restraint example to add to the training rows."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(map(bool, (self.task, self.cases, self.train or self.validation or self.eval))) > 1:
            raise ValueError("give one of task, cases (to be split by topic), or train and eval (split already)")
        if self.phrasings > 1 and not self.task:
            raise ValueError("phrasings needs a task")
        return self


class SplitSettings(Settings):
    unseen: list[str] | int | float | None = None
    """The topics to hold out: their names, a number of them or a share. By default, a number that suits the data."""
    seen: float | Literal["phrasings"] = 0.2
    """The share of the trained topics' rows to hold back, or 'phrasings': a task's trained requests, newly phrased."""
    max_train: Count | None = None
    max_seen: Annotated[int, Field(ge=0)] | None = None
    max_unseen: Count | None = None

    @field_validator("unseen", mode="before")
    @classmethod
    def _topics(cls, value: Any) -> Any:
        if isinstance(value, str | list):
            return [value] if isinstance(value, str) else [str(topic) for topic in value]
        if value is None or (type(value) is int and value >= 0) or (type(value) is float and 0 < value < 1):
            return value
        raise ValueError(f"give a list of topics, a number of topics, or a share between 0 and 1, not {value!r}")

    @field_validator("seen", mode="before")
    @classmethod
    def _share(cls, value: Any) -> Any:
        if value == "phrasings" or (type(value) in (int, float) and 0 <= value < 1):
            return value
        raise ValueError(f'give a share from 0 to under 1, or "phrasings", not {value!r}')
