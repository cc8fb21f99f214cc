"""How sure the model was of each number that it wrote."""

import re
from typing import Any

from harness.generation.decoding import Completion
from harness.guards.tokens import TokenText
from harness.guards.verifier import sentence_at
from harness.scoring import read_quantities


def number_confidence(text: str, answer: Completion, spelling: TokenText, threshold: float) -> list[dict[str, Any]]:
    """Each number's span and the probability of its least probable token, from its first digit on."""
    numbers = []
    for quantity in read_quantities(text):
        written = text[quantity.start : quantity.end]
        digit = re.search(r"\d", written)
        first, _ = spelling.before(answer.tokens, quantity.start + (digit.start() if digit else 0))
        last, _ = spelling.before(answer.tokens, quantity.end - 1)
        probability = min(answer.probabilities[first : last + 1])
        span = {"start": quantity.start, "end": quantity.end, "text": written}
        numbers.append(span | {"probability": probability, "flagged": probability < threshold})
    return numbers


def surviving(numbers: list[dict[str, Any]], written: str, delivered: str) -> list[dict[str, Any]]:
    """The numbers that later guards left in the text, with their spans in what is delivered."""
    if delivered == written:
        return numbers
    kept, done = [], 0
    for number in numbers:
        opening = written[sentence_at(written, number["start"]).start : number["end"]]
        if (at := delivered.find(opening, max(done - len(opening) + 1, 0))) >= 0:
            done = at + len(opening)
            kept.append(number | {"start": done - len(number["text"]), "end": done})
    return kept
