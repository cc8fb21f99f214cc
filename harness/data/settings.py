"""The [data] and [split] tables of a recipe."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, WrapValidator, field_validator, model_validator

from harness.data.rows.fields import check_columns
from harness.data.rows.tables import is_hub_name
from harness.errors import HarnessError
from harness.settings import ONE_OR_MORE, Location, Settings


def _known_fields(columns: dict[str, str]) -> dict[str, str]:
    try:
        check_columns(columns)
    except HarnessError as error:
        raise ValueError(str(error)) from None
    return columns


def _keep_hub_name(value: Any, resolve: Callable[[Any], Path]) -> Path:
    path = resolve(value)
    return Path(value) if not path.parent.exists() and is_hub_name(Path(value)) else path


Columns = Annotated[dict[str, str], AfterValidator(_known_fields)]
Count = Annotated[int, Field(ge=1)]
Unsupported = Literal["trim", "stop", "drop", "keep"]


class Source(Settings):
    """Rows from a file or folder, or from a generator. A bare string is a path."""

    path: Annotated[Location, WrapValidator(_keep_hub_name)] | None = Field(
        default=None, description="A file of rows, an mlx-lm data folder, or the hub's OWNER/NAME."
    )
    generate: str | None = Field(default=None, description="The name of a generator of rows, in place of a path.")
    rows: Count | None = Field(default=None, description="How many rows to generate, or to sample from the file.")
    grounded: bool = Field(default=True, description="false declares calculations or knowledge questions.")
    columns: Columns = Field(default={}, description="This source's own names for fields.")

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


Sources = Annotated[list[Source], ONE_OR_MORE]
"""One source, or a list of them."""


class DataSettings(Settings):
    notes: Location | None = Field(default=None, description="A folder of Markdown notes, from which a task is made.")
    task: Location | None = Field(default=None, description="A task file, whose cases are split by topic.")
    cases: Sources = Field(default=[], description="Rows to be split by topic.")
    train: Sources = Field(default=[], description="Training rows, where the data is split already.")
    validation: Sources = Field(default=[], description="Validation rows; by default, the seen cases.")
    eval: Sources = Field(default=[], description="The cases to answer, where the data is split already.")
    columns: Columns = Field(default={}, description='Your names for fields, as in {topic = "category"}.')
    markers: list[str] = Field(default=[], description="Block markers for rows that name none, the evidence's first.")
    phrasings: Count = Field(default=1, description="How many of a task's phrasings each training request gets.")
    unsupported: Unsupported = Field(
        default="trim", description="What to do where training targets state what their evidence lacks."
    )
    restraint: list[Literal["withhold", "change"]] = Field(
        default=[], description="Kinds of restraint example to add to the training rows."
    )

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(map(bool, (self.notes, self.task, self.cases, self.train or self.validation or self.eval))) > 1:
            raise ValueError("give one of notes, task, cases (to be split by topic), or train and eval (split already)")
        if self.phrasings > 1 and not (self.task or self.notes):
            raise ValueError("phrasings needs a task")
        return self


class SplitSettings(Settings):
    unseen: list[str] | int | float | None = Field(
        default=None, description="The topics to hold out: names, a number or a share. By default it suits the data."
    )
    seen: float | Literal["phrasings"] = Field(
        default=0.2, description='The share of the trained topics\' rows to hold back, or "phrasings".'
    )
    max_train: Count | None = Field(default=None, description="Use at most this many training rows.")
    max_seen: int | None = Field(default=None, ge=0, description="Answer at most this many cases that are not unseen.")
    max_unseen: Count | None = Field(default=None, description="Answer at most this many unseen cases (in each fold).")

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
