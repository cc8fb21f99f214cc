"""Speculative decoding by prompt lookup: guess an answer's next tokens from the text that it copies from."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from harness.generation.costs import PassCosts

ORDERS = (12, 6, 4, 3, 2, 1)
WIDTHS = (2, 3, 4, 8, 17)
"""The limits on the length of a feed that are tried, since attention pads every feed to the longest."""
LEAST_CHANCE = 0.1
CORPUS_TOKENS = 50_000

Basis = tuple[int, bool, int]
"""What a guess rests on: the length of the match, whether it is in the case's own text, and its agreement."""
Record = dict[Basis, list[int]]
"""How many guesses on each basis were wrong, and how many right."""


class Ngrams:
    """For each n-gram, the token that last followed it, and how often in a row (0 after a disagreement)."""

    def __init__(self) -> None:
        self.following: dict[tuple[int, ...], tuple[int, int]] = {}

    def add(self, tokens: Sequence[int], start: int = 1) -> None:
        for at in range(start, len(tokens)):
            for order in ORDERS:
                if order <= at:
                    gram = tuple(tokens[at - order : at])
                    token, streak = self.following.get(gram, (tokens[at], 0))
                    self.following[gram] = (tokens[at], min(streak + 1, 3) if token == tokens[at] else 0)


def corpus_of(answers: Iterable[Sequence[int]]) -> Ngrams:
    corpus, size = Ngrams(), 0
    for answer in answers:
        if (size := size + len(answer)) > CORPUS_TOKENS:
            break
        corpus.add(answer)
    return corpus


class _Guess(NamedTuple):
    chance: float
    answer: int
    token: int
    width: int
    """The length of the feed that ends with it."""


class PromptLookup:
    """Drafts for one round. It learns from that round alone how often each kind of guess is right under an adapter."""

    def __init__(self, costs: PassCosts) -> None:
        self.costs = costs
        self.sources: dict[int, _Source] = {}
        self.records: dict[int, Record] = defaultdict(lambda: defaultdict(lambda: [0, 0]))

    def open(self, index: int, prompt: Sequence[int], corpus: Ngrams, adapter: int) -> None:
        self.sources[index] = _Source(prompt, corpus, self.records[adapter])

    def close(self, index: int) -> None:
        del self.sources[index]

    def follow(self, index: int, answer: Sequence[int], before: int) -> None:
        """Catch up with an answer that was `before` tokens long, and has since grown or been cut back."""
        source = self.sources[index]
        if len(answer) < before:
            del source.text[len(answer) - before :]
        for token in answer[before:]:
            source.observe(token)

    def propose(self, room: dict[int, int], rows: dict[int, int]) -> dict[int, list[int]]:
        """The drafts that promise the most tokens for the pass's cost.

        `room` is how many tokens each answer may draft, and `rows` how many rows a token of it takes.
        """
        guesses = [
            _Guess(chance, index, token, width)
            for index in room
            for width, (chance, token) in enumerate(self.sources[index].chain(min(room[index], WIDTHS[-1] - 1)), 2)
        ]
        guesses.sort(key=lambda guess: -guess.chance)
        options = (self._best([guess for guess in guesses if guess.width <= width], rows) for width in WIDTHS)
        drafts: dict[int, list[int]] = {index: [] for index in room}
        for guess in max(options, key=lambda option: option[0])[1] if guesses else ():
            drafts[guess.answer].append(guess.token)
        return drafts

    def _best(self, guesses: list[_Guess], rows: dict[int, int]) -> tuple[float, list[_Guess]]:
        """The most tokens for a unit of cost that the first few guesses can give, and those guesses."""
        keys = {index: len(self.sources[index].text) for index in rows}
        slots = [keys[index] for index, count in rows.items() for _ in range(count)]
        gains = np.cumsum([len(slots), *(guess.chance * rows[guess.answer] for guess in guesses)])
        sizes = np.cumsum([len(slots), *(rows[guess.answer] for guess in guesses)])
        drafted = np.cumsum([0, *(rows[guess.answer] * keys[guess.answer] for guess in guesses)])
        widths = np.maximum.accumulate([1, *(guess.width for guess in guesses)])
        rates = gains / (self.costs.of_rows(sizes) + self.costs.of_attention(slots, drafted, widths))
        return rates.max(), guesses[: rates.argmax()]


class _Source:
    """Where one answer's guesses come from: its prompt, itself, and the answers that its adapter was trained on."""

    def __init__(self, prompt: Sequence[int], corpus: Ngrams, record: Record) -> None:
        self.text, self.own, self.corpus, self.record = list(prompt), Ngrams(), corpus, record
        self.own.add(self.text)

    def observe(self, token: int) -> None:
        if guess := self._guess(tuple(self.text[-ORDERS[0] :])):
            self.record[guess[1]][guess[0] == token] += 1
        self.text.append(token)
        self.own.add(self.text, len(self.text) - 1)

    def chain(self, room: int) -> Iterable[tuple[float, int]]:
        """Each next guess, with the chance that all up to it are right."""
        tail, chance = tuple(self.text[-ORDERS[0] :]), 1.0
        for _ in range(room):
            if not (guess := self._guess(tail)) or (chance := chance * self._chance(guess[1])) < LEAST_CHANCE:
                return
            yield chance, guess[0]
            tail = (*tail[1 - ORDERS[0] :], guess[0])

    def _guess(self, tail: tuple[int, ...]) -> tuple[int, Basis] | None:
        options = []
        for table in (self.own, self.corpus):
            for order in ORDERS:
                if found := table.following.get(tail[-order:]):
                    options.append((found[0], (order, table is not self.corpus, found[1])))
                    break
        return max(options, key=lambda option: self._chance(option[1]), default=None)

    def _chance(self, basis: Basis) -> float:
        wrong, right = self.record[basis]
        return (right + 2 * basis[0] / (basis[0] + 2)) / (wrong + right + 2)
