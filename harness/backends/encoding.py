"""Text to tokens and back: the one encoder for training and for generation."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from harness.backends.hub import Checkpoint
from harness.errors import HarnessError

PROBE = "Probe7351"
PRIVATE_PLANE = 0xF0000
TEMPLATE_OPTIONS: dict[str, Any] = {
    "enable_thinking": False,
    "date_string": "26 Jul 2024",  # Llama 3.2 would put today's date into every prompt.
}
Messages = Sequence[Any]


class Encoder:
    """A training row is `prompt(messages) + answer(text)`, so it starts exactly as generation will."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        from transformers import AutoTokenizer

        self.name = checkpoint.name
        try:
            self.tokenizer = AutoTokenizer.from_pretrained(
                checkpoint.folder, trust_remote_code=checkpoint.trust_remote_code
            )
        except (OSError, ValueError, KeyError) as error:
            cause = str(error).split("\n")[0].rstrip(".: ")
            raise HarnessError(f"{self.name}: its tokenizer does not load ({cause}). Download it again.") from None
        if not self.tokenizer.chat_template:
            raise HarnessError(
                f"{self.name}: has no chat template. Name an instruct model, or add a chat_template.jinja."
            )
        # A tokenizer.json saved after training can carry that training's padding and truncation.
        self.tokenizer.backend_tokenizer.no_padding()
        self.tokenizer.backend_tokenizer.no_truncation()
        self._controls = {
            index: token.content
            for index, token in self.tokenizer.added_tokens_decoder.items()
            if token.special or token.content.startswith(("<", "["))
        }
        self._control_text = re.compile("|".join(map(re.escape, self._controls.values())) or "(?!)")
        self._unmask = {PRIVATE_PLANE + ord(text[0]): text[0] for text in self._controls.values()}
        self.stop = self._end_of_turn()
        stops = (self.stop, self.tokenizer.eos_token_id, *_declared_stops(checkpoint))
        self.stops = frozenset(stop for stop in stops if stop is not None)

    def prompt(self, messages: Messages) -> list[int]:
        masked = [{"role": turn["role"], "content": self._mask(turn["content"])} for turn in messages]
        if not self._takes_system and masked[0]["role"] == "system" and len(masked) > 1:
            system, first, *rest = masked
            masked = [first | {"content": f"{system['content']}\n\n{first['content']}"}, *rest]
        return self._encode(self._render(masked, add_generation_prompt=True))

    def answer(self, text: str) -> list[int]:
        return [*self._encode(self._mask(text)), self.stop]

    def decode(self, tokens: Sequence[int]) -> str:
        """The text, less a last character that the length limit cut in two."""
        return self.tokenizer.decode(list(tokens), clean_up_tokenization_spaces=False).rstrip("\ufffd")

    def _render(self, messages: Messages, **options: bool) -> str:
        from jinja2 import TemplateError

        try:
            return self.tokenizer.apply_chat_template(messages, tokenize=False, **TEMPLATE_OPTIONS, **options)
        except TemplateError as error:
            raise HarnessError(f"The chat template of {self.name} refuses these turns: {error}") from None

    def _mask(self, text: str) -> str:
        """Mark control tokens in a user's text by moving their first character, so that offsets stay."""
        return self._control_text.sub(lambda found: chr(PRIVATE_PLANE + ord(found[0][0])) + found[0][1:], text)

    def _encode(self, masked: str) -> list[int]:
        text = masked.translate(self._unmask)
        encoded = self.tokenizer.backend_tokenizer.encode(text, add_special_tokens=False)
        if text == masked:
            return encoded.ids
        tokens: list[int] = []
        for token, (start, end) in zip(encoded.ids, encoded.offsets, strict=True):
            quoted = token in self._controls and masked[start:end] != text[start:end]
            tokens += self._spell(text[start:end]) if quoted else [token]
        return tokens

    def _spell(self, text: str) -> list[int]:
        """Ordinary tokens for a control token's text. The digit in front takes any word-start mark."""
        return [token for character in text for token in self._plain(f"0{character}")[len(self._plain("0")) :]]

    def _plain(self, text: str) -> list[int]:
        return self.tokenizer.backend_tokenizer.encode(text, add_special_tokens=False).ids

    @cached_property
    def _takes_system(self) -> bool:
        try:
            return PROBE in self._render([{"role": "system", "content": PROBE}, {"role": "user", "content": "?"}])
        except HarnessError:
            return False

    def _end_of_turn(self) -> int:
        """The token with which the template closes an answer."""
        rendered = self._render([{"role": "user", "content": "?"}, {"role": "assistant", "content": PROBE}])
        after = self._plain(rendered.rpartition(PROBE)[2]) if PROBE in rendered else []
        stop = next((token for token in after if token in self._controls), self.tokenizer.eos_token_id)
        if stop is None:
            raise HarnessError(f"{self.name}: its tokenizer has no token that ends an answer. Set its eos_token.")
        return stop


def _declared_stops(checkpoint: Checkpoint) -> list[int | None]:
    path = checkpoint.folder / "generation_config.json"
    declared = (checkpoint.read(path.name) if path.is_file() else checkpoint.config).get("eos_token_id")
    return declared if isinstance(declared, list) else [declared]
