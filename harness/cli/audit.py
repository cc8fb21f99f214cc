"""harness audit"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from harness.audit.labels import Label, agreement, append_label, read_labels
from harness.audit.planting import plant
from harness.audit.review import ArmCase, choose, label_of, sample
from harness.cli.judge import judge_options, second_judge, show_section
from harness.cli.options import column_option, marker_option, vocabulary_option
from harness.data.rows.reader import read_cases
from harness.data.score import answer_files, score_case, vocabulary_for
from harness.errors import HarnessError
from harness.files import digest, write_json
from harness.progress import printable
from harness.report.explain import show_answer, show_prompt, show_text
from harness.runs import is_run
from harness.scoring import Score, Vocabulary


@click.command("audit")
@click.argument("place", metavar="RUN_OR_FILE", type=click.Path(exists=True, path_type=Path))
@click.option("--arm", help="Of a run, use only this arm's answers.")
@click.option(
    "--review", type=click.IntRange(1), metavar="N", help="Label N answers: the worst, the best, and some at random."
)
@click.option(
    "--random", "only_random", is_flag=True, help="With --review: draw them all at random, to correct the fault rates."
)
@click.option(
    "--labels",
    "label_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The label file.  [default: RUN/labels.jsonl, or FILE.labels.jsonl]",
)
@click.option(
    "--cases",
    "size",
    type=click.IntRange(1),
    default=500,
    show_default=True,
    help="Sample at most this many answers to edit or review.",
)
@click.option("--seed", type=int, default=0, show_default=True, help="Fixes the sample and the edits.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@judge_options
@column_option
@marker_option
@vocabulary_option
def command(
    place: Path,
    arm: str | None,
    review: int | None,
    only_random: bool,
    label_file: Path | None,
    size: int,
    seed: int,
    as_json: bool,
    judge: dict[str, Any],
    columns: dict[str, str],
    markers: tuple[str, ...],
    vocabularies: tuple[Path, ...],
) -> None:
    """Test the scorer on your own data.

    Plants faults in clean answers and rewords them harmlessly, to count misses and false alarms. Where there are
    labels, from --review, a label file or the rows' own `labels`, it also measures the scorer against those.
    A run keeps the result in audit.json, for its report.

    \b
    Example:
      harness audit runs/demo
      harness audit runs/demo --review 15
      harness audit runs/demo --server http://localhost:11434/v1 --model qwen2.5:14b
    """
    if review and as_json:
        raise click.UsageError("--review is a dialogue. Review first, then run again with --json.")
    if label_file and not review and not label_file.is_file():
        raise HarnessError(f"{label_file}: no such file. Check the path, or make labels with --review 15.")
    vocabulary, files = vocabulary_for(place, vocabularies), answer_files(place, arm)
    label_file = label_file or (place / "labels.jsonl" if place.is_dir() else place.with_suffix(".labels.jsonl"))

    def answers() -> Iterator[ArmCase]:
        return (ArmCase(name, case) for name, file in files for case in read_cases(file, columns, markers))

    chosen = sample(answers(), size, seed)
    labels = read_labels(label_file) if label_file.is_file() else {}
    if review:
        # Answers that were labelled for being extreme stay in the draw, which would otherwise lean away from them.
        drawn = {key for key, label in labels.items() if label.random}
        fresh = [
            (each, score_case(each.case, vocabulary))
            for each in chosen
            if label_of(each, labels) is None or (each.arm, each.case.id) in labels.keys() - drawn
        ]
        picks = choose(fresh, review, seed, only_random=only_random)
        for each, _, at_random in picks:
            if at_random and label_of(each, labels):
                append_label(label_file, replace(labels[each.arm, each.case.id], random=True))
        _review([pick for pick in picks if label_of(pick[0], labels) is None], label_file, vocabulary)
        labels = read_labels(label_file) if label_file.is_file() else {}
    labelled = ((label_of(each, labels), each.case) for each in answers())
    result: dict[str, Any] = {"planted": plant((each.case for each in chosen), vocabulary, seed)}
    if agreed := agreement((kinds, score_case(case, vocabulary)) for kinds, case in labelled if kinds):
        result["labels"] = agreed
    elif labels and not arm:
        raise HarnessError(
            f"{label_file}: no label is of one of these answers. Check its ids and arms, or review again."
        )
    if is_run(place) and not arm and (agreed or result["planted"]["planted"]):
        write_json(place / "audit.json", result)
        click.echo(f"Saved in {place / 'audit.json'}; `harness report` adds it to the page.", err=True)
    second = second_judge(place, judge, seed, columns, markers, vocabularies)
    if as_json:
        click.echo(json.dumps(result | ({"judge": second.arms} if second else {})))
    else:
        click.echo(printable("\n".join([*_on_planted(result["planted"]), *(_on_labels(agreed) if agreed else ())])))
        if second:
            show_section(second)


def _review(chosen: list[tuple[ArmCase, Score, bool]], path: Path, vocabulary: Vocabulary) -> None:
    """Ask before showing the scorer's findings, so that they cannot sway the label."""
    for number, ((arm, case), score, drawn) in enumerate(chosen, 1):
        click.secho(printable(f"\n{number} of {len(chosen)}: {case.id}"), bold=True, reverse=True)
        show_prompt(case, vocabulary)
        show_text("Answer", case.output or "")
        question = "\nIs any number, date, trend, name or citation in it unsupported? (yes, no, skip, quit)"
        try:
            reply = click.prompt(question, type=click.Choice(["y", "n", "s", "q"], case_sensitive=False))
        except click.Abort:
            break
        if reply == "q":
            break
        if reply != "s":
            append_label(
                path, Label(case.id, arm, {"any": reply == "y"}, answer=digest(case.output or ""), random=drawn)
            )
            if score.faulty != (reply == "y"):
                show_answer(case, score, "The scorer disagrees")
    click.echo(f"\nLabels are kept in {path}.\n" if chosen else "Every sampled answer has a label already.", err=True)


def _share(count: int, total: int) -> str:
    return f"{count:,} of {total:,} ({count / total:.1%})" if total else "nothing to try"


def _on_planted(planted: Mapping[str, Any]) -> Iterator[str]:
    if not planted["texts"]:
        yield "No answer or reference is free of faults, so there was no clean text to plant one in."
        return
    yield f"Edits were made in {planted['texts']:,} texts that the scorer passes."
    for title, key in (("Planted faults caught", "by_fault"), ("Harmless rewrites flagged", "by_rewrite")):
        yield f"\n{title}"
        for name, tally in planted[key].items():
            count = tally["made"] - tally["wrong"] if key == "by_fault" else tally["wrong"]
            yield f"  {name:<11}{_share(count, tally['made'])}"
            for example in tally["examples"][:1]:
                verb = "missed" if key == "by_fault" else "flagged"
                yield f"{'':13}{verb} in {example['id']}: {' '.join(example['text'].split())} (was {example['was']})"
    yield f"\nRandom numbers that passed: {_share(planted['random_passed'], planted['random_numbers'])}"


def _on_labels(labels: Mapping[str, Any]) -> Iterator[str]:
    yield "\nAgainst the labels"
    for kind, row in labels["kinds"].items():
        parts = []
        for title, count, total, interval in (
            ("false alarms", row["false_alarms"], row["clean"], row["false_alarm_interval"]),
            ("misses", row["misses"], row["faulty"], row["miss_interval"]),
        ):
            within = f", 95% interval {interval[0]:.0%} to {interval[1]:.0%})" if interval else ""
            parts.append(
                f"{title} {_share(count, total)[:-1]}{within}" if total else f"no case that could show {title}"
            )
        kappa = "undefined" if row["kappa"] is None else f"{row['kappa']:.2f}"
        yield f"  {kind:<11}{'; '.join(parts)}; kappa {kappa}"
