"""Scores in the terminal: one case in full, or the findings of a whole file."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

import click

from harness.data.case import Case
from harness.progress import printable
from harness.scoring import FAULTS, KINDS, OFF_TASK, Check, Evidence, Score, Span, find_templates, read_evidence
from harness.scoring.checks.numbers import alignments
from harness.scoring.match.alignment import WEIGHTS, Aligner, Alignment, Mention
from harness.scoring.parse.facts import Fact
from harness.scoring.scorer import read_answer
from harness.scoring.vocabulary import Vocabulary

_AROUND = 36
_CANDIDATES = 2


def _line(text: str) -> str:
    return printable(" ".join(text.split()))


def _colour(check: Check) -> str:
    return "green" if check.kind is None else "red" if check.kind in FAULTS else "yellow"


def show_text(title: str, text: str) -> None:
    click.secho(f"\n{title}", bold=True)
    for line in printable(text).strip("\n").split("\n"):
        click.echo(f"  {line}".rstrip())


def _outside_evidence(case: Case) -> str:
    """The lines of the prompt that are not evidence, with a mark where the evidence was."""
    inside = {line.strip() for line in case.evidence.split("\n")}
    lines = [line.strip() for message in case.messages for line in message["content"].split("\n") if line.strip()]
    kept = [line for line, _ in groupby("…" if line in inside else line for line in lines)]
    return "\n".join(kept) if kept != ["…"] else ""


def show_prompt(case: Case, vocabulary: Vocabulary) -> None:
    """The evidence as it was parsed from the prompt, and the reference if there is one."""
    if rest := _outside_evidence(case):
        show_text("Rest of the prompt (supports nothing)", rest)
    evidence = read_evidence(case.evidence, vocabulary, case.markers)
    documents = f"; documents {_line(', '.join(evidence.documents))}" if evidence.documents else ""
    show_text(f"Evidence ({evidence.condition}{documents})", case.evidence)
    if case.reference is not None:
        show_text("Reference", case.reference)


def _in_context(evidence: str, source: Span) -> str:
    before = evidence[max(0, source.start - _AROUND) : source.start].rpartition("\n")[2]
    after = evidence[source.end : source.end + _AROUND].partition("\n")[0]
    return _line(f"{before}«{source.text}»{after}")


def _show_candidates(stated: Mention, alignment: Alignment, evidence: Evidence) -> None:
    """The best candidates for and against, the winner first, each with what its score is made of."""
    weights = WEIGHTS["number" if isinstance(stated, Fact) else "claim"]
    sides = [("for", alignment.support, "the benefit of the doubt"), ("against", alignment.against, "nothing in it")]
    for side, candidates, silence in sides if alignment.holds else sides[::-1]:
        for score, features, found in candidates[:_CANDIDATES]:
            place = found.quantity if isinstance(found, Fact) else found
            points = {name: weights.get(name, 0) * value for name, value in features.items()}
            parts = [f"{name} {points[name]:+.1f}" for name in points if abs(points[name]) >= 0.05]
            shown = _in_context(evidence.text, evidence.span(place)) if place else silence
            click.echo(f"{'':13}{side:<8}{score:5.1f}  {shown}")
            click.secho(f"{'':28}{', '.join(parts)}", dim=True)


def show_answer(case: Case, score: Score, title: str = "Answer", vocabulary: Vocabulary | None = None) -> None:
    """An answer, then each decision on it with its reading, its rule and its source.

    With the vocabulary that scored it, a decision that had rival candidates shows them too.
    """
    evidence = read_evidence(case.evidence, vocabulary, case.markers)
    weighed = alignments(Aligner(read_answer(case.output or "", evidence)[0], evidence)) if vocabulary else ()
    contests = {
        (span.start, span.end): (stated, each) for stated, span, each in weighed if each.support and each.against
    }
    output, at, pieces = case.output or "", 0, []
    for check in score.checks:
        if check.start >= at and check.subject != "form":
            marked = click.style(printable(check.text), fg=_colour(check), underline=bool(check.kind))
            pieces += [printable(output[at : check.start]), marked]
            at = check.end
    click.secho(f"\n{_line(title)}", bold=True)
    click.echo("  " + ("".join(pieces) + printable(output[at:])).strip("\n").replace("\n", "\n  ") + "\n")
    for check in score.checks:
        place = f"{check.subject} {check.start}-{check.end}"
        label = click.style(f"{check.kind or 'ok':<10}", fg=_colour(check), bold=True)
        click.echo(f"  {label} {_line(check.text) or _line(check.reading)}  ({place})")
        if check.subject != "form":
            click.echo(f"{'':13}read as  {_line(check.reading)}")
        click.echo(f"{'':13}because  {_line(check.reason)}")
        if source := check.source:
            quoted = _in_context(case.evidence, source)
            click.echo(f"{'':13}{'nearest' if check.kind else 'source ':7}  {quoted}  ({source.start}-{source.end})")
        if (contest := contests.get((check.start, check.end))) and (check.kind or contest[1].against[0].source):
            _show_candidates(*contest, evidence)
    coverage = "none to cover" if score.coverage is None else f"{score.coverage:.0%}"
    found = ", ".join(kind for kind in KINDS if kind in score.kinds)
    click.secho(f"\n  {score.verdict}{f' ({found})' if found else ''}; coverage {coverage}", bold=True)
    reasons = "; ".join(OFF_TASK[reason].description for reason in score.reasons)
    click.echo(f"  Outcome: {score.outcome}." + (f" It is among answers that {reasons}." if reasons else ""))
    if score.unread_language:
        click.echo(f"  The answer or its evidence is in {score.unread_language}, of which only the digits are read.")


def show_scores(scored: Iterable[tuple[Case, Score]]) -> None:
    """Each finding as it comes, then the rates, the coverage and any templates."""
    tally: Counter[str] = Counter()
    unread: Counter[str] = Counter()
    coverage = [0.0]

    def listed() -> Iterator[tuple[str, str, Score]]:
        for case, score in scored:
            tally.update(["cases", *score.kinds, *["any"] * score.faulty, *["covered"] * (score.coverage is not None)])
            tally[score.outcome] += 1
            unread.update(filter(None, [score.unread_language]))
            if score.outcome == "off-task" and score.off_task in score.lapses:
                click.echo(f"{_line(case.id)}  {click.style('off-task', fg='yellow')}   {score.off_task}")
            coverage[0] += score.coverage or 0
            for finding in {(f.kind, f.text, f.reason): f for f in score.findings}.values():
                kind = click.style(f"{finding.kind:<10}", fg=_colour(finding))
                click.echo(f"{_line(case.id)}  {kind} {_line(finding.text)[:60]}: {_line(finding.reason)}")
            yield case.id, case.evidence, score

    templates = find_templates(listed())
    cases = tally["cases"]
    click.secho(
        f"\n{tally['any']:,} of {cases:,} cases ({tally['any'] / cases:.1%}) have a grounding fault.", bold=True
    )
    for kind in KINDS:
        if tally[kind]:
            click.echo(f"  {kind:<11}{tally[kind]:>7,}  {tally[kind] / cases:6.1%}")
    click.echo(f"Of the others, {tally['off-task']:,} do not do the task, and {tally['usable']:,} are usable.")
    for language, count in unread.items():
        click.echo(f"{count:,} of the answers or their evidence are in {language}, of which only the digits are read.")
    if tally["covered"]:
        click.echo(
            f"Coverage is {coverage[0] / tally['covered']:.1%} over the {tally['covered']:,} cases with numbers."
        )
    for template in templates:
        click.echo(f'Template: "{_line(template.text)}" is unsupported in {template.share:.0%} of the answers.')
