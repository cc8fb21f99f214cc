"""`harness build`: turn a vault and a task into cases."""

import json
from pathlib import Path

import click

from harness.cli.options import overwrite_option


@click.command()
@click.argument("task", type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="The JSONL file to write, or for a folder of notes a .toml task.  [default: standard output]",
)
@click.option(
    "--phrasings",
    type=click.IntRange(min=1),
    default=1,
    show_default=True,
    metavar="N",
    help="Cases a request, each with another phrasing of the instruction.",
)
@overwrite_option
def command(task: Path, out: Path | None, phrasings: int, overwrite: bool) -> None:
    """Turn a TASK file and its vault, or a folder of notes, into cases.

    Each row's messages end with the reference as the assistant's turn, so mlx-lm can train on the file, and
    `harness score` judges the references.

    \b
    Examples:
      harness build prompts/tasks/drug-en.toml --out cases.jsonl
      harness build notes --out task.toml
    """
    from harness.data.notes.tasks import open_task
    from harness.data.rows.shapes import chat_row
    from harness.data.rows.writing import check_free
    from harness.data.splits.holdout import topic_sizes
    from harness.files import write_rows
    from harness.progress import say
    from harness.synthesis.requests import make_task, write_task
    from harness.wording import counted

    check_free([out] if out else [], [task], overwrite)
    if task.is_dir() and out and out.suffix.lower() == ".toml":
        say("\n".join(write_task(task, out)))
        return
    builder, notices = make_task(task) if task.is_dir() else (open_task(task), [])
    for notice in notices:
        say(notice)
    cases = builder.with_phrasings(builder.cases(), phrasings)
    if out:
        write_rows(out, map(chat_row, cases))
    else:
        for case in cases:
            click.echo(json.dumps(chat_row(case), ensure_ascii=False).encode())
    say(f"Built {counted(len(cases), 'case')} on {counted(len(topic_sizes(cases)), 'topic')}.")
    if retrieved := sum(not request.notes for request in builder.requests.values()):
        say(
            f"Retrieval chose the notes of {counted(retrieved, 'request')} from the whole vault. Split the task "
            "itself, not this file, and it keeps to each side of the split."
        )
