"""Score one answer or many, and compare arms of them."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, overload

from harness.api.arguments import as_input, as_list, as_paths
from harness.data.rows.reader import read_cases
from harness.data.rows.tables import InMemory, is_hub_name
from harness.data.score import score_case, score_cases, vocabulary_for
from harness.errors import HarnessError
from harness.notebook import notebook_view, shortened
from harness.scoring import OUTCOMES, Score, load_vocabulary
from harness.stats.tally import Answer
from harness.wording import counted, percent


class Scores(Sequence[Score]):
    """A `Score` for each row, in the rows' order."""

    def __init__(self, answers: Sequence[Answer]) -> None:
        self._answers = answers

    def __len__(self) -> int:
        return len(self._answers)

    @overload
    def __getitem__(self, at: int) -> Score: ...
    @overload
    def __getitem__(self, at: slice) -> "Scores": ...
    def __getitem__(self, at: int | slice) -> "Score | Scores":
        return Scores(self._answers[at]) if isinstance(at, slice) else self._answers[at].score

    @property
    def ids(self) -> list[str]:
        return [answer.case.id for answer in self._answers]

    @property
    def outcomes(self) -> dict[str, float]:
        """The share of the rows that are usable, faulty and off-task."""
        counts = Counter(score.outcome for score in self)
        return {outcome: counts[outcome] / (len(self) or 1) for outcome in OUTCOMES}

    def to_records(self) -> list[dict[str, Any]]:
        return [answer.to_record() for answer in self._answers]

    def _headline(self) -> str:
        shares = ", ".join(f"{percent(share)} {outcome}" for outcome, share in self.outcomes.items())
        return f"{counted(len(self), 'answer')}, {shares}"

    def __repr__(self) -> str:
        return f"<Scores: {self._headline()}>"

    def _repr_html_(self) -> str:
        header = ("id", "outcome", "off_task", "findings", "output")
        rows = [[row[key] for key in header] for row in self.to_records() if row["outcome"] != "usable"]
        return notebook_view(self._headline(), (), header, rows)


def score_row(row: Mapping[str, Any], columns: Mapping[str, str] | None, markers: Any, vocabulary: Any) -> Score:
    (case,) = read_cases(InMemory("row", [row]), columns, as_list(markers), quiet=True)
    return score_case(case, load_vocabulary(as_paths(vocabulary)))


def score_rows(data: Any, columns: Mapping[str, str] | None, markers: Any, vocabulary: Any) -> Scores:
    if isinstance(data, str) and not (os.path.exists(data) or is_hub_name(Path(data))):  # noqa: PTH110 (any length)
        raise HarnessError(f"{shortened(data, 200)}: no such file. To score a text, give its `source` too.")
    rows, added = as_input(data, "rows"), as_paths(vocabulary)
    words = vocabulary_for(rows, added) if isinstance(rows, Path) else load_vocabulary(added)
    return Scores([Answer(*each) for each in score_cases(read_cases(rows, columns, as_list(markers)), words)])


def named_arms(arms: Sequence[Any]) -> tuple[list[Path | InMemory], list[str] | None]:
    """Each arm's answers, and the arms' names where a dict gives them."""
    if len(arms) == 1 and isinstance(arms[0], Mapping):
        return [as_input(data, str(name)) for name, data in arms[0].items()], [str(name) for name in arms[0]]
    names = {1: ["answers"], 2: ["base", "tuned"]}.get(len(arms)) or [
        "base",
        *(f"tuned-{n}" for n in range(1, len(arms))),
    ]
    return [as_input(data, name) for name, data in zip(names, arms, strict=False)], None
