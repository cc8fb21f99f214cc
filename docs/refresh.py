"""Rewrite the generated parts of the manual from the code: python docs/refresh.py"""

import json
import re
from pathlib import Path

import click

from harness.audit.judge import JudgeSettings
from harness.cli.main import COMMANDS, main
from harness.data.settings import DataSettings, Source, SplitSettings
from harness.experiment.recipe import ArmSettings, Recipe
from harness.experiment.studies import study_tables
from harness.generation.settings import GenerateSettings
from harness.guards.settings import GuardSettings
from harness.stats.settings import CompareSettings, GateSettings
from harness.synthesis.settings import TeachSettings
from harness.training.settings import TrainSettings

PAGES = [Path(__file__).with_name(name) for name in ("commands.md", "recipes.md")]
TABLES = {
    "Top level": Recipe,
    "[data]": DataSettings,
    "A source of rows": Source,
    "[split]": SplitSettings,
    "[train]": TrainSettings,
    "[teach]": TeachSettings,
    "[generate]": GenerateSettings,
    "[arms.NAME]": ArmSettings,
    "[arms.NAME.guards]": GuardSettings,
    "[compare]": CompareSettings,
    "[gates]": GateSettings,
    "[judge]": JudgeSettings,
} | {f"[{name}]": table for name, table in study_tables().items()}


def commands():
    root = click.Context(main, info_name="harness", terminal_width=110, **main.context_settings)
    for name in COMMANDS:
        command = main.get_command(root, name)
        yield f"### {name}\n\n```text\n{command.get_help(click.Context(command, root, name))}\n```\n"


def keys():
    for title, table in TABLES.items():
        yield f"### {title}\n\n| key | default | meaning |\n|---|---|---|"
        for name, field in table.model_fields.items():
            if field.description:
                plain = isinstance(field.default, str | int | float | list) and field.default != []
                yield f"| `{name}` | {f'`{json.dumps(field.default)}`' if plain else ''} | {field.description} |"
        yield ""


def refreshed(page):
    def fill(found):
        return "\n".join([found[1], "", *{"commands": commands, "keys": keys}[found[2]]()])

    return re.sub(r"(?s)(<!-- (\w+), written by docs/refresh\.py -->).*", fill, page.read_text("utf-8"))


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(refreshed(page), "utf-8")
