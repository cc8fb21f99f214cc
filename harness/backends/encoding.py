"""Text to tokens and back: the one encoder for training and for generation."""

import re
from collections.abc import Sequence
from typing import Any

from harness.backends.hub import Checkpoint
from harness.backends.template import ChatTemplate, Tools
from harness.data.case import ToolCall
from harness.errors import HarnessError

PRIVATE_PLANE = 0xF0000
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
        self._template = ChatTemplate(self.tokenizer, self.name)
        self.template = self._template.source
        """The chat template that gives these very prompts with no options: thinking is off, and the date is fixed."""
        declared = [stop for stop in (self.tokenizer.eos_token_id, *_declared_stops(checkpoint)) if stop is not None]
        closing = [token for token in self._plain(self._template.closing) if token in self._controls]
        if not closing and not declared:
            raise HarnessError(f"{self.name}: its tokenizer has no token that ends an answer. Set its eos_token.")
        # A base model ships a template, but never stops where that does: it has not learned the token, and an adapter
        # cannot teach it one whose output row is untrained.
        self.stop = declared[0] if declared and set(declared).isdisjoint(closing) else closing[0]
        self.stops = frozenset((*closing[:1], *declared))

    def prompt(self, messages: Messages, tools: Tools = ()) -> list[int]:
        return self._encode(self._template.render(self._turns(messages), self._mask(list(tools)), prompt=True))

    def answer_with_tools(self, messages: Messages, tools: Tools, text: str, calls: Sequence[ToolCall]) -> list[int]:
        """An answer where tools are offered or called, as the template writes it after `prompt(messages, tools)`."""
        answer = {"role": "assistant", "content": text} | ({"tool_calls": list(calls)} if calls else {})
        written = self._template.target(self._turns(messages), self._mask(list(tools)), self._mask(answer))
        closing = self._template.closing
        if closing and written.endswith(closing):
            return [*self._encode(written.removesuffix(closing)), self.stop]
        tokens = self._encode(written.rstrip())
        end = next((at for at, token in enumerate(tokens) if token in self.stops), None)
        return [*tokens, self.stop] if end is None else tokens[: end + 1]

    def answer(self, text: str) -> list[int]:
        return [*self._encode(self._mask(text)), self.stop]

    def decode(self, tokens: Sequence[int]) -> str:
        """The text, less a last character that the length limit cut in two."""
        return self.tokenizer.decode(list(tokens), clean_up_tokenization_spaces=False).rstrip("\ufffd")

    def _turns(self, messages: Messages) -> list[dict[str, Any]]:
        return [{key: self._mask(value) for key, value in turn.items() if key != "weight"} for turn in messages]

    def _mask(self, value: Any) -> Any:
        """Mark control tokens in a user's texts by moving their first character, so that offsets stay."""
        if isinstance(value, str):
            return self._control_text.sub(lambda found: chr(PRIVATE_PLANE + ord(found[0][0])) + found[0][1:], value)
        if isinstance(value, dict):
            return {self._mask(key): self._mask(item) for key, item in value.items()}
        return [self._mask(item) for item in value] if isinstance(value, list) else value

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


def _declared_stops(checkpoint: Checkpoint) -> list[int | None]:
    path = checkpoint.folder / "generation_config.json"
    declared = (checkpoint.read(path.name) if path.is_file() else checkpoint.config).get("eos_token_id")
    return declared if isinstance(declared, list) else [declared]
