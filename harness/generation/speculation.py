"""Speculative decoding by prompt lookup: guess an answer's next tokens from the text that it copies from."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from harness.generation.costs import PassCosts

ORDERS = (12, 6, 4, 3, 2, 1)
LONGEST_DRAFT = 16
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
        taken = sum(rows.values())
        longest = min(LONGEST_DRAFT, self.costs.padded // taken - 1) if self.costs.padded else LONGEST_DRAFT
        guesses = [
            (chance, index, token)
            for index in room
            for chance, token in self.sources[index].chain(min(room[index], longest))
        ]
        guesses.sort(key=lambda guess: -guess[0])
        gains = np.cumsum([taken, *(chance * rows[index] for chance, index, _ in guesses)])
        sizes = np.cumsum([taken, *(rows[index] for _, index, _ in guesses)])
        drafts: dict[int, list[int]] = {index: [] for index in room}
        for _, index, token in guesses[: np.argmax(gains / self.costs.of(sizes))]:
            drafts[index].append(token)
        return drafts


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
