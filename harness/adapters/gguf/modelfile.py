"""Ollama's Modelfile: the trained template, system prompt and stop tokens, and greedy decoding."""

import os
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Mapping, Sequence

from harness.adapters.gguf.metadata import context_length, render
from harness.backends.encoding import Encoder
from harness.backends.examples import encode
from harness.backends.handle import ModelHandle
from harness.data.case import Case
from harness.errors import HarnessError

WITHOUT_ADAPTERS = (0, 34, 1)
"""From this version on, Ollama refuses ADAPTER. Its engine for Qwen3 never took one."""
CONTEXT = 8192
SYSTEM, TURN = "System7351", "Turn7351"

TEMPLATE = """{{{{- $system := {system} }}}}{{{{ $first := true }}}}
{{{{- range $i, $turn := .Messages }}}}{{{{ $last := eq (len (slice $.Messages $i)) 1 }}}}
{{{{- if eq .Role "assistant" }}}}{to_answer}{{{{ .Content }}}}
{{{{- else if ne .Role "system" }}}}
{{{{- if and $first $last }}}}{only}
{{{{- else if $first }}}}{first}
{{{{- else if $last }}}}{last}
{{{{- else }}}}{later}
{{{{- end }}}}{{{{ $first = false }}}}{{{{ .Content }}}}{{{{ if $last }}}}{closing}{{{{ end }}}}
{{{{- end }}}}{{{{ end }}}}"""
"""A Go template. Each name is the text between two turns: `only` to `later` are what comes before a user's turn."""


def installed_version() -> tuple[int, ...] | None:
    """That of the `ollama` on the path. It is given an address that opens no connection."""
    if not (program := shutil.which("ollama")):
        return None
    try:
        env = os.environ | {"OLLAMA_HOST": "none://localhost"}
        said = subprocess.run([program, "--version"], env=env, capture_output=True, timeout=20, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    return tuple(map(int, found.groups())) if (found := re.search(rb"(\d+)\.(\d+)\.(\d+)", said)) else None


def modelfile(
    base: ModelHandle, rows: Sequence[Case], sources: Mapping[str, str], system: str | None
) -> tuple[str, list[str]]:
    """Its text, and notices. Without `system`, the system prompt is the one that most of the rows have."""
    notices, encoder = [], base.encoder
    if system is None:
        system, notice = _trained_system(rows)
        notices.append(notice)
    # A SYSTEM line has no escapes: three quotes would end it, and Ollama drops what is not printable.
    plain = '"""' not in system and system.replace("\n", "").replace("\t", "").isprintable()
    longest = max(rows, key=lambda row: sum(len(turn["content"]) for turn in row.messages), default=None)
    context = min(max(CONTEXT, 2 * len(encode(encoder, longest)) if longest else 0), context_length(base))
    stops = sorted(filter(None, encoder.tokenizer.convert_ids_to_tokens(list(encoder.stops))))
    lines = [
        *(f"{command} ./{file}" for command, file in sources.items()),
        f'TEMPLATE """{go_template(encoder, "" if plain else system)}"""',
        *([f'SYSTEM """{system}"""'] if system and plain else []),
        *(f'PARAMETER stop "{stop}"' for stop in stops if stop.isprintable() and '"' not in stop),
        "PARAMETER temperature 0",
        "PARAMETER repeat_penalty 1",
        f"PARAMETER num_ctx {context}",
    ]
    return "\n".join(lines) + "\n", notices


def _trained_system(rows: Sequence[Case]) -> tuple[str, str]:
    """A prompt that differs from row to row holds their evidence, and must not be shipped."""
    if not rows:
        return "", "The training rows are not beside the adapter, so the Modelfile has no system prompt. See --system."
    prompts = Counter(row.messages[0]["content"] if row.messages[0]["role"] == "system" else "" for row in rows)
    ((system, count),) = prompts.most_common(1)
    if 2 * count <= len(rows):
        return "", "No system prompt is that of most training rows, so the Modelfile has none. See --system."
    has = "the system prompt of" if system else "no system prompt, like"
    return system, f"The Modelfile has {has} {count:,} of the {len(rows):,} training rows."


def go_template(encoder: Encoder, default_system: str = "") -> str:
    """The chat template for Ollama, worked out from what it writes around the turns of a conversation."""
    with_system, without = _between_turns(encoder, [{"role": "system", "content": SYSTEM}]), _between_turns(encoder, [])
    parts = {
        name: _actions(text)
        if text == without[name]
        else f"{{{{ if $system }}}}{_actions(text)}{{{{ else }}}}{_actions(without[name])}{{{{ end }}}}"
        for name, text in with_system.items()
    }
    return TEMPLATE.format(system=f"or .System {_quoted(default_system)}" if default_system else ".System", **parts)


def _between_turns(encoder: Encoder, opening: list[dict[str, str]]) -> dict[str, str]:
    turns = [{"role": role, "content": TURN} for role in ("user", "assistant", "user", "assistant", "user")]
    short, long = (render(encoder, opening + turns[:count]).split(TURN) for count in (1, 5))
    if (len(short), len(long)) != (2, 6) or (short[1], long[1]) != (long[5], long[3]):
        raise HarnessError(f"{encoder.name}: its chat template cannot be written for Ollama. Use --format fused.")
    return dict(zip(("only", "first", "to_answer", "later", "", "last", "closing"), (short[0], *long), strict=True))


def _actions(text: str) -> str:
    return "{{ $system }}".join(f"{{{{ {_quoted(part)} }}}}" if part else "" for part in text.split(SYSTEM))


def _quoted(text: str) -> str:
    """A Go string, in which nothing is an action or ends the Modelfile's quotes."""
    escapes = {"\n": r"\n", "\\": r"\\", '"': r"\x22"}
    return '"' + "".join(escapes.get(c) or (c if c.isprintable() else rf"\U{ord(c):08x}") for c in text) + '"'
