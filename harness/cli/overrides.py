"""Flags that override a recipe. Each is declared from the recipe's own field, so its help and default stand once."""

import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from harness.data.settings import DataSettings
from harness.experiment.recipe import Recipe
from harness.generation.settings import GenerateSettings
from harness.training.settings import TrainSettings

F = TypeVar("F", bound=Callable[..., Any])
TABLES: dict[str, Any] = {"": Recipe, "data": DataSettings, "train": TrainSettings, "generate": GenerateSettings}
TRAINING = [
    f"train.{key}" for key in ("steps", "epochs", "rank", "layers", "learning_rate", "batch_size", "max_length")
]
RECIPE = click.Path(exists=True, dir_okay=False, path_type=Path)


def toml_value(text: str) -> object:
    """A TOML value; anything else is text."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _store(key: str) -> Callable[[click.Context, click.Parameter, Any], None]:
    def store(context: click.Context, _: click.Parameter, text: str | None) -> None:
        if text is not None:
            context.params.setdefault("overrides", {})[key] = text if key in ("model", "budget") else toml_value(text)

    return store


def _store_pairs(context: click.Context, _: click.Parameter, pairs: tuple[str, ...]) -> None:
    overrides = context.params.setdefault("overrides", {})
    for key, equals, text in (pair.partition("=") for pair in pairs):
        if not (key and equals):
            raise click.BadParameter("write KEY=VALUE, as in train.steps=60.")
        overrides[key.strip()] = toml_value(text.strip())


def _store_teach(context: click.Context, _: click.Parameter, value: bool | None) -> None:
    if value is not None:
        context.params.setdefault("overrides", {})["teach"] = value


def training_options(*keys: str, defaults: bool = True) -> Callable[[F], F]:
    """The flags that every command that trains has, after those for `keys`."""
    teach = click.option(
        "--teach/--no-teach",
        default=None,
        expose_value=False,
        callback=_store_teach,
        help="Make and vary the training rows, and correct the model's mistakes. [default: where there are only notes]",
    )
    options = override_options("model", "backend", "seed", *keys, *TRAINING, "data.unsupported", defaults=defaults)
    return lambda command: teach(options(command))


def data_overrides(
    columns: dict[str, str], markers: Sequence[str], vocabularies: Sequence[Path] = ()
) -> dict[str, Any]:
    """The recipe keys that --column, --marker and --vocabulary set."""
    words = [path.resolve() for path in vocabularies]
    given = {"data.columns": columns, "data.markers": list(markers), "vocabulary": words}
    return {key: value for key, value in given.items() if value}


def override_options(*keys: str, defaults: bool = True) -> Callable[[F], F]:
    """A flag for each dotted recipe key, and --set for all others. The command gets them as `overrides`."""

    def decorate(command: F) -> F:
        help_ = "Set any recipe key, as in train.dropout=0.05. Repeatable."
        command = click.option(
            "--set", multiple=True, metavar="KEY=VALUE", expose_value=False, callback=_store_pairs, help=help_
        )(command)
        for key in reversed(keys):
            table, _, name = key.rpartition(".")
            field = TABLES[table].model_fields[name]
            default = f" [default: {field.default}]" if defaults and field.default not in (None, 0) else ""
            metavar = {
                "model": "NAME",
                "budget": "TIME",
                "backend": "[auto|mlx|torch|cuda]",
                "data.unsupported": "[trim|stop|drop|keep]",
            }.get(key, "N")
            flag = f"--{name.replace('_', '-')}"
            command = click.option(
                flag, metavar=metavar, expose_value=False, callback=_store(key), help=f"{field.description}{default}"
            )(command)
        return command

    return decorate
