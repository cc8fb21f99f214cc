"""Answer cases through a server. Each answer is kept as it comes, so that a resume asks for none twice."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.backends.template import as_openai
from harness.cache import Records, default_folder
from harness.data.case import Case
from harness.errors import HarnessError
from harness.files import code_digest, digest
from harness.generation.protocol import answered
from harness.generation.server import Refusal, Reply, Server, ServerSettings
from harness.generation.settings import GenerateSettings
from harness.progress import progress, say
from harness.wording import counted

PADDING = " and so on" * 4
LARGER_CONTEXT = (
    "Give the server a larger context (in Ollama, PARAMETER num_ctx or OLLAMA_CONTEXT_LENGTH), or shorten the evidence."
)


@dataclass(frozen=True)
class ServedGenerator:
    title: str
    server: Server
    max_tokens: int
    answers: Records | None
    """None neither reads nor writes the cache."""
    fingerprint: str
    _whole: list[tuple[int, int]] = field(default_factory=list)
    """The (bytes, tokens) of the prompts that the server is known to have read whole."""

    @cached_property
    def key(self) -> str:
        settings = self.server.settings
        named = settings.server, settings.model, settings.extra_body
        return digest(named, self.fingerprint, self.max_tokens, code_digest("generation", "guards"))

    def generate(self, cases: Sequence[Case]) -> list[Case]:
        keys = [digest(self.key, case.messages, case.tools) for case in cases]
        stored = {key: self.answers.get(key) for key in keys} if self.answers else {}
        replies = {key: Reply(**fields) for key, fields in stored.items() if fields}
        if waiting := {key: case for key, case in zip(keys, cases, strict=True) if key not in replies}:
            replies |= self._ask_all(waiting, len(replies))
        answers = [
            answered(case, replies[key].text, replies[key].finish_reason, replies[key].reasoning)
            for key, case in zip(keys, cases, strict=True)
        ]
        if thinking := sum(bool(case.reasoning and not case.output) for case in answers):
            say(
                f"{self.title}: {counted(thinking, 'answer')} of {len(answers):,} held only reasoning, and will count "
                "as empty. Raise max_tokens, or turn thinking off with extra_body."
            )
        return answers

    def _ask_all(self, waiting: dict[str, Case], done: int) -> dict[str, Reply]:
        """The longest prompt goes first and alone, so that a context that is too small shows at once."""
        first, *rest = sorted(waiting, key=lambda key: -_size(waiting[key]))
        pool, total = ThreadPoolExecutor(self.server.settings.concurrency), done + len(waiting)
        with progress(f"Asking for {self.title}", total, done) as update:
            replies = {first: self._ask(first, waiting[first])}
            try:
                futures = {pool.submit(self._ask, key, waiting[key]): key for key in rest}
                for future in as_completed(futures):
                    replies[futures[future]] = future.result()
                    update(done + len(replies), counted(total, "case"))
            finally:
                pool.shutdown(cancel_futures=True)
        if not self._whole:
            say(f"{self.server.url} does not count a prompt's tokens, so a prompt that it cut would go unnoticed.")
        return replies

    def _ask(self, key: str, case: Case) -> Reply:
        try:
            reply = self.server.chat(as_openai(case.messages), self.max_tokens, **_tools(case))
            self._require_whole(case, reply)
        except HarnessError as error:
            kept = " The answers so far are kept." * bool(self.answers)
            raise HarnessError(f"{case.place}: no answer for {self.title}. {error}{kept}") from None
        if self.answers:
            self.answers.put(key, asdict(reply))
        return reply

    def _require_whole(self, case: Case, reply: Reply) -> None:
        """Raise if the server dropped a part of the prompt, before answering or in order to go on.

        A server that read a prompt whole counts more tokens once a few words are added to its first turn.
        """
        tokens, context = reply.prompt_tokens, self.server.context() if self.server.is_ollama else None
        if context and tokens + reply.completion_tokens > context:
            raise HarnessError(
                f"The server cut the prompt to fit its context of {context:,} tokens, so the model did not see all of "
                f"the evidence. {LARGER_CONTEXT}"
            )
        may_drop_turns = context and sum(turn["role"] != "system" for turn in case.messages) > 1
        if tokens and not may_drop_turns and any(_size(case) <= size and tokens <= most for size, most in self._whole):
            return
        if not (tokens := tokens or (context and self._count(as_openai(case.messages), case)) or 0):
            return
        padded = as_openai(case.messages)
        next((turn for turn in padded if turn["role"] != "system"), padded[0])["content"] += PADDING
        try:
            grows = self._count(padded, case) > tokens
        except Refusal:
            grows = True  # A server that refuses a longer prompt does not cut one.
        if grows:
            self._whole.append((_size(case), tokens))
        elif self._count([{"role": "user", "content": "?"}]) < tokens:
            raise HarnessError(
                f"The server cut the prompt to {tokens:,} tokens, so the model did not see all of it. {LARGER_CONTEXT}"
            )

    def _count(self, turns: list[dict[str, Any]], case: Case | None = None) -> int:
        return self.server.chat(turns, 1, **_tools(case)).prompt_tokens


def _tools(case: Case | None) -> dict[str, Any]:
    return {"tools": list(case.tools)} if case and case.tools else {}


def _size(case: Case) -> int:
    return sum(len(turn["content"].encode()) for turn in case.messages)


def open_server(
    settings: ServerSettings, generate: GenerateSettings | None = None, title: str = "", cache: Path | None = None
) -> ServedGenerator:
    """Reach the server that `settings` name, say where the prompts will go, and learn which model answers there."""
    server, answers = Server(settings), Records((cache or default_folder()) / "answers")
    title = title or server.model
    fingerprint = server.fingerprint(answers)
    say(f"{title}: the prompts, with their evidence, go to {server.model} at {server.place}.")
    return ServedGenerator(title, server, (generate or GenerateSettings()).max_tokens, answers, fingerprint)
