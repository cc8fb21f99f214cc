"""Between an answer's tokens and its characters, for byte-level and SentencePiece tokenizers alike."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cache

from harness.backends.encoding import Encoder

ANCHORS = (".", "0", "a", "\n")
"""Text put in front of a fragment, so that a tokenizer treats the fragment as the middle of an answer."""
LONGEST_CHARACTER = 4


class TokenText:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self._tokenizer = encoder.tokenizer.backend_tokenizer
        self._anchor = self._encode("0")
        self.piece = cache(self._piece)

    def _encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def _decode(self, tokens: Sequence[int]) -> str:
        return self._tokenizer.decode(list(tokens), skip_special_tokens=False)

    def _piece(self, token: int) -> str:
        """What a token adds to a text. A part of a character reads as U+FFFD."""
        return self._decode([*self._anchor, token])[1:]

    def continuation(self, text: str) -> list[int]:
        """Tokens that add exactly this text to an answer; none where the tokenizer has no such tokens."""
        for anchor in ANCHORS:
            head, tokens = self._encode(anchor), self._encode(anchor + text)
            if tokens[: len(head)] == head and self._decode(tokens) == anchor + text:
                return tokens[len(head) :]
        return []

    def before(self, tokens: Sequence[int], offset: int) -> tuple[int, int]:
        """The most tokens that spell whole characters and end at or before `offset`, and where they end."""
        count = bisect_right(range(1, len(tokens) + 1), offset, key=lambda count: self._whole(tokens, count)[1])
        return self._whole(tokens, count)

    def _whole(self, tokens: Sequence[int], count: int) -> tuple[int, int]:
        for fewer in range(count, max(count - LONGEST_CHARACTER, -1), -1):
            if not (text := self._decode(tokens[:fewer])).endswith("\ufffd"):
                return fewer, len(text)
        return count, len(self._decode(tokens[:count]))
