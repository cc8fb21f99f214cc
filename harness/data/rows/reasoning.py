"""Tell a model's reasoning from its answer."""

import re

_BLOCKS = {
    **{f"<{tag}>": f"</{tag}>" for tag in ("think", "thinking", "thought", "reasoning", "seed:think")},
    "[THINK]": "[/THINK]",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|end|>",
    "<|start|>assistant<|channel|>analysis<|message|>": "<|end|>",
}
"""What opens a block of reasoning, and what closes it."""
_OPENED = re.compile(rf"\s*({'|'.join(map(re.escape, _BLOCKS))})")
_FINAL_CHANNEL = re.compile(r"\s*(?:<\|start\|>assistant)?<\|channel\|>final<\|message\|>")
_CLOSED_ONLY = re.compile(r"^</think>|</think>(?=\r?\n|\Z)", re.MULTILINE)
"""Where the prompt opened the block, the text holds only its end."""


def split_reasoning(text: str) -> tuple[str | None, str]:
    """The reasoning with which a text starts, or None, and the answer that follows it.

    Reasoning that was cut off before its end leaves an empty answer. A text with no reasoning comes back unchanged.
    """
    thoughts, at = [], 0
    while True:
        if opened := _OPENED.match(text, at):
            closing = _BLOCKS[opened[1]]
            end = text.find(closing, opened.end())
            thoughts.append(text[opened.end() : end if end >= 0 else None])
            at = end + len(closing) if end >= 0 else len(text)
        elif final := _FINAL_CHANNEL.match(text, at):
            at = final.end()
        elif at and text.startswith("</think>", at):
            at += len("</think>")
        elif closed := _CLOSED_ONLY.search(text, at):
            thoughts.append(text[at : closed.start()])
            at = closed.end()
        else:
            return "\n\n".join(filter(None, map(str.strip, thoughts))) or None, text[at:]
        while text[at : at + 1].isspace():
            at += 1


def close_reasoning(prompt: str) -> str:
    """What ends the block of reasoning that a prompt has just opened; empty where it has opened none."""
    closing = next((closing for opening, closing in _BLOCKS.items() if prompt.rstrip().endswith(opening)), "")
    return f"\n{closing}\n\n" if closing and prompt.endswith("\n") else closing
