"""Templates that users noticed and the scorer did not."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.data.case import Case
from harness.scoring import FAULTS, Score, split_sentences, strip_citations

ENRICHMENT = 1.5
"""How much commoner a sentence must be in flagged answers than in all, to tell a template from boilerplate."""


class Missed(NamedTuple):
    text: str
    ids: list[str]
    """The flagged answers that hold it."""
    answers: int
    """How many answers of the whole log hold it."""


def _plain(text: str) -> str:
    """Words alone, without citations, and between spaces so that it matches only whole words."""
    words = re.findall(r"\w+(?:[.,]\d+)*", unicodedata.normalize("NFKC", strip_citations(text)).casefold())
    return f" {' '.join(words)} "


@dataclass
class Flagged:
    """Collects what recurs in flagged answers: the spans that users marked, or else whole sentences."""

    outputs: list[str] = field(default_factory=list)
    ids: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    written: dict[str, str] = field(default_factory=dict)
    marked: set[str] = field(default_factory=set)
    flags: int = 0

    def add(self, case: Case, score: Score, spans: Sequence[str] | None) -> None:
        """`spans` is None for an answer that nobody flagged."""
        output = case.output or ""
        self.outputs.append(_plain(output))
        if spans is None:
            return
        self.flags += 1
        found = [_plain(check.text) for check in score.checks if check.kind in FAULTS]
        texts = {_plain(text): text for text in spans or [sentence.text for sentence in split_sentences(output)]}
        for plain, text in texts.items():
            if plain.strip() and not any(fault in plain or plain in fault for fault in found):
                self.ids[plain].append(case.id)
                self.written.setdefault(plain, text)
                self.marked.update([plain] if spans else [])

    def missed(self) -> list[Missed]:
        """What at least two flags share, the most flagged first."""
        shared = {plain: ids for plain, ids in self.ids.items() if len(ids) > 1}
        counts = {plain: sum(plain in output for output in self.outputs) for plain in shared}
        found = [
            Missed(self.written[plain], ids, counts[plain])
            for plain, ids in shared.items()
            if plain in self.marked or len(ids) / self.flags >= ENRICHMENT * counts[plain] / len(self.outputs)
        ]
        return sorted(found, key=lambda template: (-len(template.ids), template.text))
