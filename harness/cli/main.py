"""The `harness` command: lists the subcommands without importing them, and turns errors into sentences."""

import errno
import importlib
from functools import partial
from typing import Any

import click

from harness.cli.supervisor import supervised
from harness.errors import HarnessError
from harness.progress import printable

GROUPS = {
    "Everyday": {
        "demo": "Train and judge a small real model on sample data.",
        "init": "Lay out a workspace that runs as it is.",
        "run": "Go from notes, rows or a recipe to an adapter and a verdict.",
        "explain": "Show why one answer passed or was flagged.",
        "doctor": "Check this machine, and print what a bug report needs.",
    },
    "Check texts (no model needed)": {
        "lint": "Find training rows that teach fabrication.",
        "score": "Check each answer's numbers, claims and citations.",
        "compare": "Pair two or more arms and give the verdict.",
        "report": "Write the HTML page for a run or for files.",
        "audit": "Test the scorer on your own data.",
    },
    "One stage at a time": {
        "build": "Turn notes, or a task, into cases.",
        "split": "Hold out whole topics.",
        "train": "Train a LoRA adapter.",
        "generate": "Answer cases greedily.",
    },
    "Afterwards": {
        "write": "Write one verified report from your notes.",
        "export": "Convert an adapter for Ollama, mlx-lm or PEFT, or fuse it.",
        "cache": "List or clear the caches.",
    },
}
COMMANDS = [name for group in GROUPS.values() for name in group]


class Refusal(click.ClickException):
    exit_code = 2

    def format_message(self) -> str:
        return printable(self.message)


class Commands(click.Group):
    def __call__(self, *args: Any, **options: Any) -> Any:
        """The process's own command line is supervised. Arguments that a program passes are not."""
        command = partial(self.main, *args, **options)
        return command() if args or options.keys() - {"prog_name"} else supervised(command)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"harness.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(8), purpose) for name, purpose in commands.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HarnessError as error:
            raise Refusal(str(error)) from None
        except KeyboardInterrupt:
            click.echo("\nInterrupted. The same command goes on from the last checkpoint.", err=True)
            ctx.exit(130)
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise Refusal("The disk is full. Free some space (see `harness cache`), then run this again.") from None
            raise Refusal(f"{error.filename}: {error.strerror}." if error.filename else str(error)) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="grounding-harness", prog_name="harness")
def main() -> None:
    """Learn whether a fine-tune invents fewer numbers and citations on topics it never saw.

    \b
    Example:
      harness demo --out runs/demo
    """
