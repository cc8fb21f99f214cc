"""The base of every table in a recipe or task: strictly typed, and helpful about mistakes."""

import difflib
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, ValidationInfo, model_validator

from harness.errors import HarnessError


class Settings(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in table if isinstance(table, dict) else ():
            if key not in known:
                close = difflib.get_close_matches(key, known, 1)
                remedy = f"did you mean '{close[0]}'?" if close else f"the keys are {', '.join(known)}"
                raise ValueError(f"unknown key '{key}'; {remedy}")
        return table


def _resolve(value: object, info: ValidationInfo) -> object:
    if not isinstance(value, str | Path):
        return value
    if str(value) == "-":  # Standard input.
        return Path("-")
    return ((info.context or {}).get("folder", Path()) / Path(value).expanduser()).resolve()


Location = Annotated[Path, BeforeValidator(_resolve)]
"""A path. In a file, it is relative to that file's folder."""

Share = Annotated[float, Field(ge=0, le=1)]
ONE_OR_MORE = BeforeValidator(lambda value: value if isinstance(value, list) else [value])

S = TypeVar("S", bound=Settings)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise HarnessError(f"{path}:{line}: not UTF-8. Save the file as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise HarnessError(
            f'{path}: not valid TOML: {error}. Write key = value, with text in "straight quotes".'
        ) from None


def validate(kind: type[S], table: Mapping[str, Any], path: Path | None = None, flags: Collection[str] = ()) -> S:
    """Check a table, and report every mistake in it at once. It came from `path`, but for the dotted keys `flags`."""
    try:
        return kind.model_validate(dict(table), context={"folder": path.parent if path else Path()})
    except ValidationError as error:
        raise HarnessError("\n".join(_describe(problem, path, flags) for problem in error.errors())) from None


def load(kind: type[S], path: Path) -> S:
    return validate(kind, read_toml(path), path)


def _describe(problem: Mapping[str, Any], path: Path | None, flags: Collection[str]) -> str:
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] not in ("value_error", "missing"):
        message += f", not {problem['input']!r}"
    keys = [str(part) for part in problem["loc"]]
    text = f"{'.'.join(keys)}: {message}" if keys else message
    keys += message.split("'")[1:2] if message.startswith("unknown key") else []
    if path is None or any(keys[: flag.count(".") + 1] == flag.split(".") for flag in flags):
        return text
    return f"{path}:{_line_of(keys, path)}: {text}"


def _line_of(keys: list[str], path: Path) -> int:
    """The line reached by looking for each key in turn, as a table name or before an equals sign."""
    names = [
        line.partition("=")[0].replace("[", " ").replace("]", " ").replace(".", " ").split()
        for line in (raw.partition("#")[0] for raw in path.read_text("utf-8-sig").split("\n"))
    ]
    found = 0
    for key in keys:
        found = next((index for index in range(found, len(names)) if key in names[index]), found)
    return found + 1
