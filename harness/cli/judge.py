"""The second judge's part of `harness audit`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from harness.stats.sections import Section

OPTIONS = {
    "server": ("--server", "URL", str, "Also have a second judge, on this OpenAI-compatible server, read a sample."),
    "model": ("--model", "NAME", str, "The judge's name on that server."),
    "api_key_env": ("--api-key-env", "NAME", str, "The environment variable that holds that server's key."),
    "cases": ("--judge-cases", "N", int, "How many cases the judge reads in each arm.  [default: 40]"),
}


def judge_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets those that were given as `judge`, under the keys of a recipe's [judge]."""

    def store(context: click.Context, option: click.Parameter, value: object) -> None:
        given = context.params.setdefault("judge", {})
        given |= {key: value for key, (flag, *_) in OPTIONS.items() if flag in option.opts and value is not None}

    for flag, metavar, kind, text in reversed(OPTIONS.values()):
        command = click.option(flag, metavar=metavar, type=kind, expose_value=False, callback=store, help=text)(command)
    return command


def second_judge(
    place: Path,
    judge: Mapping[str, Any],
    seed: int,
    columns: Mapping[str, str],
    markers: Sequence[str],
    vocabulary: Sequence[Path],
) -> "Section | None":
    """Ask the judge that the flags name, or else show what a run has stored. A stored address is never called."""
    from harness.audit.judge import JUDGE, JudgeSettings, consult_judge
    from harness.experiment.judging import compare_files, judge_run
    from harness.report.judge import judge_section
    from harness.runs import is_run
    from harness.settings import validate

    if not (judge or (is_run(place) and (place / JUDGE).is_file())):
        return None
    settings = validate(JudgeSettings, judge) if judge else None
    if is_run(place):
        comparison = judge_run(place, vocabulary=vocabulary)
    else:
        comparison = compare_files([place], columns=columns, markers=markers, vocabulary=vocabulary)
    return judge_section(comparison, consult_judge(settings, comparison, seed) if settings else None)


def show_section(section: "Section") -> None:
    from rich.console import Console

    from harness.report.terminal import show_table

    for table in section.tables:
        show_table(Console(), table)
