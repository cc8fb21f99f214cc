"""Watch a log of production outputs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.audit.labels import read_labels
from harness.data.case import Case
from harness.errors import HarnessError
from harness.progress import say
from harness.scoring import Score
from harness.studies.drift.flags import Flagged, Missed
from harness.studies.drift.periods import Length, Period, judge_periods


@dataclass(frozen=True)
class Watch:
    periods: list[Period]
    missed: list[Missed]
    unmatched: list[str]
    """The flagged ids that the log lacks."""

    @property
    def passed(self) -> bool:
        return not any(period.jumps for period in self.periods)

    def to_json(self) -> dict[str, Any]:
        return {
            "periods": [period.to_json() for period in self.periods],
            "missed_templates": [template._asdict() for template in self.missed],
            "unmatched_flags": self.unmatched,
            "passed": self.passed,
        }


def watch(scored: Iterable[tuple[Case, Score]], length: Length, date_field: str | None, flags: Path | None) -> Watch:
    labels = read_labels(flags).values() if flags else ()
    spans = {label.id: label.spans for label in labels if label.labels.get("any")}
    flagged, unmatched = Flagged(), set(spans)

    def answers() -> Iterator[tuple[Case, Score, bool]]:
        for case, score in scored:
            unmatched.discard(case.id)
            if case.grounded and spans:
                flagged.add(case, score, spans.get(case.id))
            if case.grounded:
                yield case, score, case.id in spans

    if not (periods := judge_periods(answers(), length, date_field)):
        raise HarnessError("The log has no grounded answer to judge. Give rows with evidence and an `output`.")
    if unmatched:
        say(f"The log lacks {len(unmatched):,} of the {len(spans):,} flagged ids, such as '{min(unmatched)}'.")
    return Watch(periods, flagged.missed(), sorted(unmatched))
