"""One OpenAI-compatible server: its settings, the requests to it, and what tells one of its models from another."""

import ipaddress
import json
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from harness.cache import Records
from harness.errors import HarnessError
from harness.files import digest
from harness.progress import say
from harness.settings import Settings

HEADERS = {"host", "accept", "accept-encoding", "connection", "content-type", "content-length", "user-agent"}
"""All that is sent beside the key. The client would add an organization, a project and more from the environment."""
FINISHES = {"stop": "stop", "eos": "stop", "end_turn": "stop", "tool_calls": "stop", "length": "length", None: None}
FIXED = ("model", "messages", "temperature", "stream", "n")
PROBE = [
    {"role": "user", "content": "[A-1] The depot has 27 vans.\n\nWrite a short report on the depot, and its outlook."}
]
PROBE_TOKENS = 32
NOISE = 0.05
"""How far a token's log-probability may move with the batch and the prompt cache, under the same weights."""


class ServerSettings(Settings):
    """The keys that name a served model. A table that takes them inherits from this class."""

    server: str | None = Field(
        default=None, description="An OpenAI-compatible server that answers, as in http://localhost:11434/v1."
    )
    model: str | None = Field(default=None, description="The model's name on that server.")
    api_key_env: str | None = Field(default=None, description="The environment variable that holds the server's key.")
    proxy_env: str | None = Field(
        default=None, description="The one that holds a proxy's URL. Without it none is used."
    )
    concurrency: int = Field(default=4, ge=1, le=256, description="Requests to the server at a time.")
    timeout: float = Field(default=600, gt=0, description="Seconds to wait for one answer.")
    retries: int = Field(default=4, ge=0, description="How often a failed request is sent again, with back-off.")
    extra_body: dict[str, Any] = Field(
        default={}, description="More fields for each request, as the server names them."
    )

    @field_validator("server")
    @classmethod
    def _plain_address(cls, server: str | None) -> str | None:
        if server is None:
            return None
        parts = urlsplit(server.strip())
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError("the address is stored in the run, so it takes no password or query; use api_key_env")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("write the whole address, as in http://localhost:11434/v1")
        return parts._replace(path=parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1").geturl()

    @field_validator("api_key_env", "proxy_env")
    @classmethod
    def _names_a_variable(cls, name: str | None) -> str | None:
        if name is not None and not (name.isidentifier() and (name.isupper() or name in os.environ)):
            raise ValueError("give the name of an environment variable, as in MY_API_KEY, and never its value")
        return name

    @model_validator(mode="after")
    def _names_a_model(self) -> Self:
        if self.server and not self.model:
            raise ValueError("server needs model, the model's name on that server")
        for key, own in ServerSettings.model_fields.items():
            if not self.server and key != "model" and getattr(self, key) != own.default:
                raise ValueError(f"{key} does nothing without server; set server, or remove {key}")
        if fixed := [key for key in FIXED if key in self.extra_body]:
            raise ValueError(f"extra_body cannot set {fixed[0]}, since each case gets one greedy answer; remove it")
        return self


class NoAnswer(HarnessError):
    """The server has the model, and failed on this request."""


class Refusal(NoAnswer):
    """The server understood a request and would not take it."""


@dataclass(frozen=True)
class Reply:
    text: str
    reasoning: str | None
    finish_reason: str | None
    prompt_tokens: int
    """0 where the server does not say, as for `completion_tokens`."""
    completion_tokens: int
    model: str
    """What the server calls the model that answered, with its `system_fingerprint`."""
    logprobs: list[float] = field(default_factory=list)

    def matches(self, other: "Reply") -> bool:
        close = all(abs(own - its) <= NOISE for own, its in zip(self.logprobs, other.logprobs, strict=False))
        return close and (self.text, self.reasoning, self.model) == (other.text, other.reasoning, other.model)


class Server:
    """Requests go to the named address alone: no redirect is followed, and no ambient key or proxy is used."""

    def __init__(self, settings: ServerSettings) -> None:
        import openai

        assert settings.server and settings.model
        self.settings, self.url, self.model = settings, settings.server, settings.model
        self._secret = _variable(settings.api_key_env)
        try:
            self._http = openai.DefaultHttpxClient(
                trust_env=False,
                proxy=_variable(settings.proxy_env),
                follow_redirects=False,
                event_hooks={"request": [self._sign]},
            )
        except (ValueError, ImportError):
            raise HarnessError(f"{settings.proxy_env} does not hold a proxy's URL, as in http://HOST:PORT.") from None
        self._client = openai.OpenAI(
            base_url=self.url,
            api_key="unused",
            http_client=self._http,
            max_retries=settings.retries,
            timeout=openai.Timeout(settings.timeout, connect=10),
        )

    def _sign(self, request: Any) -> None:
        for name in set(request.headers.keys()) - HEADERS:
            del request.headers[name]
        if self._secret:
            request.headers["Authorization"] = f"Bearer {self._secret}"

    @cached_property
    def is_ollama(self) -> bool:
        return bool(self._ollama("tags").get("digest"))

    @cached_property
    def place(self) -> str:
        """Where the prompts go, in words."""
        if remote := self._ollama("tags").get("remote_host"):
            return f"{self.url}, which passes them on to {remote}"
        host = urlsplit(self.url).hostname or ""
        try:
            here = host == "localhost" or ipaddress.ip_address(host).is_loopback
        except ValueError:
            here = False
        return f"{self.url} ({'this machine' if here and not self.settings.proxy_env else 'another machine'})"

    def chat(self, messages: Sequence[Mapping[str, Any]], max_tokens: int, **options: Any) -> Reply:
        """One greedy reply. Whatever is not a whole reply raises HarnessError."""
        import openai

        extra = dict(self.settings.extra_body)
        limit = "max_tokens" if extra.pop("max_completion_tokens", None) is None else "max_completion_tokens"
        request: dict[str, Any] = {"model": self.model, "messages": messages, "temperature": 0, limit: max_tokens}
        try:
            return _reply(self._client.chat.completions.create(**request, **options, extra_body=extra))
        except openai.APIStatusError as error:
            status = error.status_code
            kind = Refusal if status in (400, 413, 422) else NoAnswer if status >= 429 else HarnessError
            raise kind(f"{self.url} answered {status} ({self._cause(error)}). {self._remedy(error)}") from None
        except openai.APITimeoutError:
            problem = f"did not answer in {self.settings.timeout:g} s. Raise `timeout`, or lower `concurrency`"
        except openai.APIConnectionError as error:
            problem = f"cannot be reached ({self._cause(error.__cause__)}). Start the server, or correct `server`"
        except _Unfinished as error:
            raise NoAnswer(f"{self.url} gave no whole answer ({self._cause(error)}). See the server's log.") from None
        except (openai.APIError, ValueError, TypeError, AttributeError, LookupError):
            problem = "did not reply with a chat completion. Check the address, which usually ends in /v1"
        raise HarnessError(f"{self.url} {problem}.")

    def _cause(self, error: object) -> str:
        body = getattr(error, "body", None)
        text = str(body.get("message", body) if isinstance(body, dict) else body or error)
        return " ".join((text.replace(self._secret, "...") if self._secret else text).split())[:300]

    def _remedy(self, error: Any) -> str:
        if error.status_code in (401, 403):
            name = self.settings.api_key_env
            return f"Check the key in {name}." if name else "Put its key in a variable, and name that as api_key_env."
        if error.status_code == 404:
            names = ", ".join(str(entry.get("id")) for entry in self._listing()[:12])
            return f"Its models are {names}." if names else "Check `model`, and the address, which usually ends in /v1."
        if 300 <= error.status_code < 400:
            return "No redirect is followed: name the final address as `server`."
        return "Mend that on the server."

    def _get(self, url: str) -> Any:
        """What a page that not every server has holds as JSON, or None."""
        try:
            return self._http.get(url, timeout=10).raise_for_status().json()
        except Exception:  # The client's HTTP library has its own errors, and which library it is has changed.
            return None

    def _listing(self) -> list[dict[str, Any]]:
        return _entries(self._get(f"{self.url}/models"), "data")

    def _ollama(self, page: str) -> dict[str, Any]:
        """The model's entry among those that Ollama has (`tags`) or has loaded (`ps`). Empty for other servers."""
        entries = _entries(self._get(f"{self.url.removesuffix('/v1')}/api/{page}"), "models")
        names = {self.model.lower(), f"{self.model.lower()}:latest"}
        return next((entry for entry in entries if str(entry.get("name")).lower() in names), {})

    def context(self) -> int | None:
        """The tokens that a prompt and its answer may have together, where the server says."""
        return self._ollama("ps").get("context_length")

    def fingerprint(self, records: Records) -> str:
        """A hash that changes when another model comes to stand behind the name.

        Ollama gives a digest. Of other servers, it is made of their listing and their reply to a fixed prompt.
        """
        if found := self._ollama("tags").get("digest"):
            return digest(found)
        listing = self._listing()
        entry = next((entry for entry in listing if entry.get("id") == self.model), None)
        if entry is None and len(listing) == 1:
            entry = listing[0]
            say(f"{self.url} lists only {entry.get('id')}, and may answer with it whatever `model` says.")
        listed = {key: (entry or {}).get(key) for key in ("id", "root", "meta", "digest", "created")}
        if not isinstance(listed["created"], int) or abs(listed["created"] - time.time()) < 3600:
            del listed["created"]  # Local servers put the time of the request there.
        key = digest("probe", self.url, self.model, self.settings.extra_body, listed)
        try:
            return digest(key, self._behaviour(records, key))
        except NoAnswer:
            say(f"{self.url} failed on a test prompt, so a new model under the same name might go unnoticed.")
            return key

    def _behaviour(self, records: Records, key: str) -> dict[str, Any]:
        """The stored reply to the fixed prompt while the server still gives it, and otherwise the new one."""
        known, reply = records.get(key), self._probe()
        if known and not known["repeats"] and known["reply"]["model"].split()[:1] == reply.model.split()[:1]:
            return known
        if known and (reply.matches(before := Reply(**known["reply"])) or self._probe().matches(before)):
            return known
        if known:
            say(f"{self.model} on {self.url} answers differently than before, so no cached answer is used.")
        again = self._probe()
        known = {"reply": asdict(again), "repeats": again.matches(reply) or again.matches(self._probe())}
        records.put(key, known)
        return known

    def _probe(self) -> Reply:
        try:
            return self.chat(PROBE, PROBE_TOKENS, logprobs=True)
        except NoAnswer:
            return self.chat(PROBE, PROBE_TOKENS)


class _Unfinished(Exception):
    """A reply with the status 200 that is no answer."""


def _reply(completion: Any) -> Reply:
    if not getattr(completion, "choices", None) and (error := getattr(completion, "error", None)):
        raise _Unfinished(error)
    choice, usage = completion.choices[0], completion.usage
    message = choice.message
    if choice.finish_reason not in FINISHES:
        raise _Unfinished(f"its finish reason is {choice.finish_reason}")
    reasoning = getattr(message, "reasoning_content", None) or getattr(message, "reasoning", None)
    text = message.content or message.refusal or ""
    if isinstance(text, list):
        text = "".join(part["text"] for part in text if part["type"] == "text")
    if not isinstance(text, str):
        raise TypeError
    calls = [{"name": call.function.name, "arguments": call.function.arguments} for call in message.tool_calls or ()]
    text = "\n".join(filter(None, [text, *(f"<tool_call>{json.dumps(call)}</tool_call>" for call in calls)]))
    prompt, written = (int(getattr(usage, name, None) or 0) for name in ("prompt_tokens", "completion_tokens"))
    # A model may really say nothing, but then it wrote its stop token and no more, or thought until the limit.
    if not (text or reasoning or (written == 1 or (written and choice.finish_reason == "length"))):
        raise _Unfinished("it has no text")
    tokens = getattr(choice.logprobs, "content", None) or ()
    name = f"{completion.model} {completion.system_fingerprint or ''}".strip()
    logprobs = [max(token.logprob, -100) for token in tokens if token.logprob is not None]
    return Reply(text, reasoning and str(reasoning), FINISHES[choice.finish_reason], prompt, written, name, logprobs)


def _entries(page: object, key: str) -> list[dict[str, Any]]:
    entries = page.get(key) if isinstance(page, dict) else None
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []


def _variable(name: str | None) -> str | None:
    if name is None:
        return None
    value = os.environ.get(name, "").strip()
    if not (value and value.isascii() and value.isprintable()):
        raise HarnessError(
            f"The environment variable {name} is not set to one line of text. Set it, and run this again."
        )
    return value
