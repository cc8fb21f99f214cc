"""Flags that override a recipe. Each is declared from the recipe's own field, so its help and default stand once."""

import re
import tomllib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click

from harness.cli.options import FILE, column_option, marker_option, ungrounded_option, vocabulary_option
from harness.data.settings import DataSettings
from harness.experiment.recipe import Recipe
from harness.generation.settings import GenerateSettings
from harness.training.settings import TrainSettings

F = TypeVar("F", bound=Callable[..., Any])
TABLES: dict[str, Any] = {"": Recipe, "data": DataSettings, "train": TrainSettings, "generate": GenerateSettings}
TRAINING = (
    *("model", "backend", "seed", "budget", "train.steps", "train.epochs", "train.rank", "train.layers"),
    *("train.learning_rate", "train.batch_size", "train.max_length", "generate.max_tokens", "data.unsupported"),
)
TEXTS = {"model": "NAME", "budget": "TIME", "backend": "[auto|mlx|torch|cuda]", "unsupported": "[trim|stop|drop|keep]"}
"""The keys whose value is text, each with its placeholder in the help."""


def toml_value(text: str) -> object:
    """A TOML value, or a number such as .05; anything else is text."""
    try:
        return tomllib.loads(f"value = {'0' * bool(re.match(r'[.][0-9]', text))}{text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def toml_pairs(_: click.Context, option: click.Parameter, values: Sequence[str]) -> dict[str, object]:
    """The callback of a repeatable KEY=VALUE. Where the help shows KEY[=VALUE], a bare key is true."""
    pairs = [value.partition("=") for value in values]
    if not all(key.strip() and (equals or option.metavar == "KEY[=VALUE]") for key, equals, _ in pairs):
        raise click.BadParameter("write KEY=VALUE, as the help shows.")
    return {key.strip(): toml_value(text.strip()) if equals else True for key, equals, text in pairs}


def override_options(*keys: str, defaults: bool = True) -> Callable[[F], F]:
    """A flag for each dotted recipe key, and --set for all others. The command gets them as `overrides`."""
    options = []
    for key in keys:
        table, _, name = key.rpartition(".")
        field = TABLES[table].model_fields[name]
        default = f" [default: {field.default}]" if defaults and field.default not in (None, 0) else ""
        settings = {"metavar": TEXTS.get(name, "N"), "type": str if name in TEXTS else toml_value}
        options.append(_override(f"--{name.replace('_', '-')}", key, help=f"{field.description}{default}", **settings))
    text = "Set any recipe key, as in train.dropout=0.05. Repeatable."
    return _together(*options, _override("--set", None, multiple=True, metavar="KEY=VALUE", help=text))


def training_options(*keys: str) -> Callable[[F], F]:
    """The flags of every command that trains, and those for `keys`."""
    text = "Make and vary the training rows, and correct the model's mistakes. [default: where there are only notes]"
    teach = _override("--teach/--no-teach", "teach", default=None, help=text)
    return _together(teach, override_options(*TRAINING, *keys, defaults=False))


def data_overrides(
    columns: dict[str, str], markers: Sequence[str], vocabularies: Sequence[Path] = ()
) -> dict[str, Any]:
    """The recipe keys that --column, --marker and --vocabulary set."""
    words = [path.resolve() for path in vocabularies]
    given = {"data.columns": columns, "data.markers": list(markers), "vocabulary": words}
    return {key: value for key, value in given.items() if value}


def _override(flag: str, key: str | None, **settings: Any) -> Callable[[F], F]:
    """An option that puts its value into `overrides`: under `key`, or with no key its KEY=VALUE pairs."""
    return click.option(flag, expose_value=False, callback=partial(_store, key), **settings)


def _store(key: str | None, context: click.Context, option: click.Parameter, value: Any) -> None:
    overrides = context.params.setdefault("overrides", {})
    if value is not None:
        overrides |= {key: value} if key else toml_pairs(context, option, value)


def _together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


data_options = _together(
    click.option("--recipe", type=FILE, help="Take every setting but [data] from this recipe."),
    ungrounded_option,
    column_option,
    marker_option,
    vocabulary_option,
)
"""How `run` and `train` read their DATA."""
