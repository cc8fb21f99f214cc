"""How sure the model was of each number that it wrote."""

import re
from typing import Any

from harness.generation.decoding import Answer
from harness.generation.guards.tokens import Spelling
from harness.scoring import read_quantities


def number_confidence(text: str, answer: Answer, spelling: Spelling, threshold: float) -> list[dict[str, Any]]:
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
