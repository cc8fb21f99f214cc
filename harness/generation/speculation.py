"""Speculative decoding by prompt lookup: guess an answer's next tokens from the text that it copies from."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate

ORDERS = (12, 6, 4, 3, 2, 1)
LONGEST_DRAFT = 16
LEAST_CHANCE = 0.1
CORPUS_TOKENS = 50_000

Basis = tuple[int, bool, int]
"""What a guess rests on: the length of the match, whether it is in the case's own text, and its agreement."""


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
    """Drafts for one batch. It learns from that batch alone how often each kind of guess is right."""

    def __init__(self, prompts: Sequence[Sequence[int]], corpus: Ngrams) -> None:
        self.corpus = corpus
        self.texts = [list(prompt) for prompt in prompts]
        self.tables = [Ngrams() for _ in prompts]
        self.record: dict[Basis, list[int]] = defaultdict(lambda: [0, 0])
        for table, text in zip(self.tables, self.texts, strict=True):
            table.add(text)

    def follow(self, index: int, answer: Sequence[int], before: int) -> None:
        """Catch up with an answer that was `before` tokens long, and has since grown or been cut back."""
        if len(answer) < before:
            del self.texts[index][len(answer) - before :]
        for token in answer[before:]:
            self.observe(index, token)

    def observe(self, index: int, token: int) -> None:
        text = self.texts[index]
        if guess := self._guess(index, tuple(text[-ORDERS[0] :])):
            self.record[guess[1]][guess[0] == token] += 1
        text.append(token)
        self.tables[index].add(text, len(text) - 1)

    def propose(self, room: dict[int, int], rows: dict[int, int], cost: Callable[[int], float]) -> dict[int, list[int]]:
        """The drafts that promise the most tokens for the pass's cost.

        `room` is how many tokens each sequence may draft, and `rows` how many rows a token of it takes.
        """
        guesses = [(chance, index, token) for index in room for chance, token in self._chain(index, room[index])]
        guesses.sort(key=lambda guess: -guess[0])
        gains = accumulate((chance * rows[index] for chance, index, _ in guesses), initial=float(sum(rows.values())))
        sizes = accumulate((rows[index] for _, index, _ in guesses), initial=sum(rows.values()))
        rates = [gain / cost(size) for gain, size in zip(gains, sizes, strict=True)]
        drafts: dict[int, list[int]] = {index: [] for index in room}
        for _, index, token in guesses[: rates.index(max(rates))]:
            drafts[index].append(token)
        return drafts

    def _chain(self, index: int, room: int) -> Iterable[tuple[float, int]]:
        """Each next guess, with the chance that all up to it are right."""
        tail, chance = tuple(self.texts[index][-ORDERS[0] :]), 1.0
        for _ in range(min(room, LONGEST_DRAFT)):
            if not (guess := self._guess(index, tail)) or (chance := chance * self._chance(guess[1])) < LEAST_CHANCE:
                return
            yield chance, guess[0]
            tail = (*tail[1 - ORDERS[0] :], guess[0])

    def _guess(self, index: int, tail: tuple[int, ...]) -> tuple[int, Basis] | None:
        options = []
        for table in (self.tables[index], self.corpus):
            for order in ORDERS:
                if found := table.following.get(tail[-order:]):
                    options.append((found[0], (order, table is not self.corpus, found[1])))
                    break
        return max(options, key=lambda option: self._chance(option[1]), default=None)

    def _chance(self, basis: Basis) -> float:
        wrong, right = self.record[basis]
        return (right + 2 * basis[0] / (basis[0] + 2)) / (wrong + right + 2)
