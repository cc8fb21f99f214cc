"""Grounded decoding: a number, date or citation stands only if the scorer finds it in the evidence.

What a number means depends on the words after it (a scale, a unit, a bound, the rest of a name), so the model writes
freely and the scorer reads each sentence as it ends. A fault is taken back. The model may then go on only with a
value that the evidence gives for the same subject or, where there is none, must find other words. An answer without
faults is therefore the same, token for token, as without the guard. The one exception: where the evidence has no
amount at all, a currency sign that it lacks is taken back at once.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from harness.generation.decoding import Backtrack
from harness.guards.grounded.repairs import Repairs
from harness.guards.tokens import TokenText
from harness.guards.verifier import Verifier, sentence_at
from harness.scoring import split_sentences
from harness.scoring.findings import Check
from harness.sequences import common_prefix_length

REWORDINGS = 2
"""After this many tries at other words within a sentence, the evidence's own takes its place, or it is begun anew."""
TRIES = 5
"""After this many, the answer ends before that sentence."""
WASTE = 2
"""It ends too once this many times the length limit has been taken back."""
TAIL = 8

_ENDS_SENTENCE = re.compile(r"(?:[^\d\s][.!?]|[。\n])\s*$")
_AFTER_DIGIT_STOP = re.compile(r"[^\d\s][^\n]*\d\.$")
_WHOLE_AMOUNT = re.compile(r"\d ?(?:[mb]|tr)illion$")
_ENDS_CLAUSE = (" and", " with", " while", ",", ";")


class GroundedSampler:
    """The sampler of one answer. Positions count tokens, and offsets characters."""

    def __init__(self, verifier: Verifier, spelling: TokenText, limit: int) -> None:
        self.verifier, self.spelling, self.limit = verifier, spelling, limit
        self.encoder, self.repairs = spelling.encoder, Repairs(verifier)
        self.banned: dict[int, set[int]] = {}
        self.forced: dict[int, list[list[int]]] = {}
        """The only token sequences that may start at a position."""
        self.tries: Counter[int] = Counter()
        """For each sentence that the guard has touched, how often it asked for other words."""
        self.wasted = 0

    def __call__(self, tokens: Sequence[int], scores: np.ndarray) -> int | Backtrack:
        while True:
            token = self._best(tokens, scores)
            written = [*tokens] if token in self.encoder.stops else [*tokens, token]
            position = self._review(tokens, token, written)
            if position is None:
                return token
            self.wasted += len(tokens) + 1 - position
            if position < len(tokens):
                return Backtrack(len(tokens) - position)

    def _best(self, tokens: Sequence[int], scores: np.ndarray) -> int:
        here = len(tokens)
        if self.forced:
            start = max(self.forced)
            done = list(tokens[start:])
            options = [option for option in self.forced[start] if option[: len(done)] == done]
            if options and done not in options:
                return max(sorted(option[len(done)] for option in options), key=lambda token: scores[token])
        if here in self.banned:
            scores = scores.copy()
            scores[list(self.banned[here])] = -np.inf
        return int(scores.argmax())

    def _review(self, tokens: Sequence[int], token: int, written: list[int]) -> int | None:
        """The position to go on from, or None if the token may stand."""
        stops, piece = token in self.encoder.stops, self.spelling.piece(token)
        tail = "".join(map(self.spelling.piece, tokens[-TAIL:]))
        last = stops or len(written) == self.limit
        closes = last or (_ENDS_SENTENCE.search(tail + piece) and not (piece.isspace() and _ENDS_SENTENCE.search(tail)))
        if closes or (piece[:1] == " " and _AFTER_DIGIT_STOP.search(tail)):
            text = self.encoder.decode(written if closes else tokens)
            faults = self.verifier.faults(text, "length" if last and not stops else None)
            faults = [fault for fault in faults if fault.subject != "claim" or self._touched(text, fault.start)]
            if not faults and self.tries and self._flounders(text):
                return self._restart(written, text, len(text.rstrip()) - 1, quote=True)
        elif sign := self.repairs.hopeless_sign(tail + piece):
            text = self.encoder.decode(written)
            return self._reword(written, text, max(len(text) - len(sign), 0))
        elif piece in _ENDS_CLAUSE and _WHOLE_AMOUNT.search(tail):
            text = self.encoder.decode(written)
            faults = [fault for fault in self.verifier.faults(text) if fault.kind == "L1"]
        else:
            return None
        return self._mend(written, text, faults[0]) if faults else None

    def _touched(self, text: str, offset: int) -> bool:
        """Whether the guard has steered the text by here. A model denied its number often invents a trend instead."""
        return bool(self.tries) and _number(text, offset) >= min(self.tries)

    def _flounders(self, text: str) -> bool:
        """Whether the last sentence of a steered answer is a repeat, or is about a metric that the evidence lacks."""
        if not (sentences := split_sentences(text)) or not self._touched(text, sentences[-1].start):
            return False
        *earlier, last = sentences
        repeats = last.text.count(" ") > 1 and any(last.text == other.text for other in earlier)
        return repeats or (not last.text.startswith("#") and self.verifier.invents(text, last.start, last.end))

    def _mend(self, written: list[int], text: str, fault: Check) -> int:
        if fault.subject == "claim":
            return self._reword(written, text, fault.end - 1)
        position = self._force(written, text, *self.repairs.replacements(text, fault))
        if position is None:
            return self._reword(written, text, fault.start, in_place=fault.subject == "citation")
        self.tries[_number(text, fault.start)] += 0
        return position

    def _force(self, written: list[int], text: str, start: int, choices: list[str]) -> int | None:
        """Allow only these texts from `start` on. None if there are none, or if that was tried here already."""
        position, offset = self.spelling.before(written, start)
        options = [option for new in choices if (option := self.spelling.continuation(text[offset:start] + new))]
        if not options or position in self.forced or self.wasted > WASTE * self.limit:
            return None
        self._forget(position)
        self.forced[position] = options
        return position + common_prefix_length([written[position:-1], *options])

    def _reword(self, written: list[int], text: str, end: int, *, in_place: bool = False) -> int:
        """Have the model find other words for what leads up to `end`, or with `in_place` for what starts there."""
        inside = min(end, len(text) - 1)
        number, start = _number(text, inside), sentence_at(text, inside).start
        sound = [check.end for check in self.verifier.checks(text) if check.subject == "number"]
        since = max((offset for offset in sound if start < offset <= end), default=start)
        invented = not in_place and since == start and self.verifier.invents(text, start, end)
        turn = end if in_place else self._turning_point(text, since, end)
        if self.tries[number] >= REWORDINGS or turn == start or invented:
            return self._restart(written, text, inside, quote=invented or self.tries[number] >= REWORDINGS)
        self.tries[number] += 1
        return self._ban(written, turn, () if in_place else self.encoder.stops)

    def _turning_point(self, text: str, start: int, end: int) -> int:
        """Where a span went astray: at a subject that the evidence never names, or else at the lead-in."""
        words = self.verifier.words(text, start, end)
        named = [at for at, word in enumerate(words) if word.terms]
        if not named:
            return start
        first = last = named[-1]
        if self.verifier.known.issuperset(words[last].terms):
            return words[min(last + 1, len(words) - 1)].start
        while first and not self.verifier.known.issuperset(words[first - 1].terms):
            first -= 1
        return words[first].start

    def _restart(self, written: list[int], text: str, inside: int, *, quote: bool) -> int:
        """Take back the sentence around an offset: for the evidence's own, for another opening, or for the end."""
        number, start = _number(text, inside), sentence_at(text, inside).start
        self.tries[number] += 1
        if self.tries[number] > TRIES or self.wasted > WASTE * self.limit:
            position = self._ban(written, len(text[:start].rstrip("#>*•- \t").rstrip()), ())
            self.forced[position] = [[self.encoder.stop]]
            return position
        quotation = self.repairs.quotation(text, start) if quote else []
        quoted = self._force(written, text, start, quotation)
        return self._ban(written, start, ()) if quoted is None else quoted

    def _ban(self, written: list[int], offset: int, others: Iterable[int]) -> int:
        position = min(self.spelling.before(written, offset)[0], len(written) - 1)
        self._forget(position)
        self.banned.setdefault(position, set()).update([written[position], *others])
        return position

    def _forget(self, position: int) -> None:
        """Drop what was decided about the tokens that are being taken back."""
        self.banned = {at: tokens for at, tokens in self.banned.items() if at <= position}
        self.forced = {at: options for at, options in self.forced.items() if at + min(map(len, options)) <= position}


def _number(text: str, offset: int) -> int:
    """Which sentence an offset lies in."""
    return sum(sentence.start <= offset for sentence in split_sentences(text))
