import itertools
import json
import threading
from pathlib import Path

import pytest

from harness.backends.handle import ModelHandle
from harness.data.rows.shapes import case_from_row
from harness.errors import HarnessError
from harness.files import write_rows
from harness.generation.served import open_server
from harness.generation.server import ServerSettings
from harness.guards.phrases import PHRASES
from harness.guards.pipeline import answer_cases
from harness.guards.settings import GuardSettings
from harness.runs import open_run
from harness.settings import validate
from tests.servers import Scripted, completion, mlx_server

MARK = PHRASES["en"].withheld


@pytest.fixture
def server():
    with Scripted() as scripted:
        yield scripted


@pytest.fixture
def cases(depot_rows):
    return [case_from_row(row, f"rows.jsonl:{line}") for line, row in enumerate(depot_rows, 1)]


def ask(server, cases, guards=None, **settings):
    generator = open_server(ServerSettings(server=server.url, model="m", **settings))
    return answer_cases(generator, cases, None, guards and GuardSettings(**guards))


def failing(server, word, fault):
    """From now on, prompts with the word get `fault(body)`."""
    usual = server.reply
    server.reply = lambda body: fault(body) if word in str(body["messages"]) else usual(body)
    return usual


def test_answers_come_greedily_and_in_order_with_no_more_requests_at_a_time_than_allowed(server, cases):
    room, usual = threading.Semaphore(3), server.reply

    def counted(body):
        if not room.acquire(blocking=False):
            return 400, {}
        threading.Event().wait(0.005)
        room.release()
        return usual(body)

    server.reply = counted
    answers = ask(server, cases, concurrency=3)
    assert [(case.output, case.finish_reason) for case in answers] == [(case.evidence, "stop") for case in cases]
    assert {body["temperature"] for body in server.bodies} == {0}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda _: (500, {"error": {"message": "out of memory"}}), r"500 \(out of memory\)"),
        (lambda _: (404, {"error": "no such model"}), "Its models are m"),
        (lambda _: (200, b"<html>Welcome</html>"), "not reply with a chat completion"),
        (lambda _: (200, b"Welcome", {"Content-Type": "text/html"}), "not reply with a chat completion"),
        (lambda _: (200, {"choices": []}), "not reply with a chat completion"),
        (lambda _: (200, {"error": {"message": "overloaded"}}), "overloaded"),
        (lambda _: (200, b'{"choices": [', {"Content-Length": 99}), "cannot be reached"),
        (lambda body: completion(None, body), "it has no text"),
        (lambda body: completion("", body), "it has no text"),
        (lambda body: completion("", body, "length"), "it has no text"),
        (lambda body: completion("Elgin has", body, "content_filter"), "content_filter"),
    ],
)
def test_a_failed_request_is_an_error_and_a_resume_asks_only_for_what_is_missing(server, cases, fault, message):
    usual = failing(server, "Elgin has 49", fault)
    with pytest.raises(HarnessError, match=rf"rows\.jsonl:13: no answer.*{message}"):
        ask(server, cases, retries=0)
    server.reply = usual
    assert all(case.output == case.evidence for case in ask(server, cases))
    assert len(server.asked("[evidence]")) == len(cases) + 1


def test_a_busy_server_is_asked_again(server, cases):
    faults, usual = iter([429, 503]), server.reply
    failing(server, "Alder", lambda body: (status, {}) if (status := next(faults, 0)) else usual(body))
    assert ask(server, cases[:1])[0].output == cases[0].evidence


def test_a_server_that_is_down_is_named(cases):
    with Scripted() as gone:
        pass
    with pytest.raises(HarnessError, match=f"{gone.url} cannot be reached"):
        ask(gone, cases, retries=0)


def test_a_prompt_that_the_server_cut_is_an_error_and_is_not_cached(server, cases):
    long = case_from_row({"prompt": "word " * 90}, "rows.jsonl:99")
    server.reply = lambda body: completion("Cut.", body, context=50)
    with pytest.raises(HarnessError, match=r"rows\.jsonl:99: .* cut the prompt to 50 tokens"):
        ask(server, [*cases, long])
    assert len(ask(server, cases)) == len(cases)
    server.reply = lambda body: completion("Whole." if "word" in str(body) else "Cut.", body)
    assert ask(server, [long])[0].output == "Whole."


def test_a_server_that_counts_no_tokens_is_said_to_be_unchecked(server, cases, capsys):
    server.reply = lambda body: completion("Fine.", body, context=0)
    ask(server, cases[:2])
    assert "would go unnoticed" in capsys.readouterr().err


def test_only_the_named_key_is_sent_and_only_to_the_named_server(server, cases, monkeypatch):
    with Scripted() as other:
        for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"OPENAI_{name}", "ambient")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: ambient")
        for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, other.url.removesuffix("/v1"))
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        ask(server, cases[:1])
        assert "ambient" not in str(server.headers)
        assert not any("Authorization" in headers for headers in server.headers)
        monkeypatch.setenv("MY_KEY", "s3cret\n")
        ask(server, cases[1:2], api_key_env="MY_KEY")
        assert server.headers[-1]["Authorization"] == "Bearer s3cret"
        server.reply = lambda _: (307, {"error": "s3cret moved"}, {"Location": f"{other.url}/chat/completions"})
        with pytest.raises(HarnessError, match="No redirect") as error:
            ask(server, cases, api_key_env="MY_KEY")
        assert not other.headers
        assert "s3cret" not in str(error.value) + "".join(file.read_text() for file in Path().rglob("*.json"))
        ask(server, cases[2:3], proxy_env="HTTP_PROXY")
        assert other.asked("Alder")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"server": "localhost:11434", "model": "m"}, "whole address"),
        ({"server": "http://me:s3cret@localhost/v1", "model": "m"}, "no password"),
        ({"server": "http://localhost/v1"}, "needs model"),
        ({"server": "http://localhost/v1", "model": "m", "api_key_env": "sk-s3cret"}, "never its value"),
        ({"server": "http://localhost/v1", "model": "m", "extra_body": {"temperature": 1}}, "greedy"),
        ({"concurrency": 2}, "nothing without server"),
    ],
)
def test_settings_that_cannot_work_or_would_store_a_secret_are_refused(table, message):
    with pytest.raises(HarnessError, match=message) as error:
        validate(ServerSettings, table)
    assert "s3cret" not in str(error.value)


@pytest.mark.parametrize("sign", ["behaviour", "listing", "digest"])
def test_cached_answers_do_not_outlive_their_model(server, cases, sign):
    server.reply = lambda body: completion("Old.", body)
    server.pages["/api/tags"] = {"models": [{"name": "m:latest", "digest": "a" * (sign == "digest")}]}
    ask(server, cases[:1])
    server.reply = lambda body: completion("New." if sign == "behaviour" or "Alder" in str(body) else "Old.", body)
    if sign != "behaviour":
        assert ask(server, cases[:1])[0].output == "Old."
    server.pages["/api/tags"]["models"][0]["digest"] *= 2
    server.pages["/v1/models"]["data"][0]["created"] += sign == "listing"
    assert ask(server, cases[:1])[0].output == "New."


def test_a_server_that_never_repeats_itself_still_resumes(server, cases):
    turn = itertools.count()
    server.reply = lambda body: completion(f"Reply {next(turn)}.", body)
    assert ask(server, cases[:2]) == ask(server, cases[:2])


@pytest.mark.parametrize(
    ("message", "output"),
    [
        ({"text": "<think>Say 9.</think>\n\nIt has 21."}, "It has 21."),
        ({"text": "It has 21.", "reasoning_content": "Say 9."}, "It has 21."),
        ({"text": None, "reasoning": "Say 9.", "finish": "length"}, ""),
        ({"text": "<think>Say 9.", "finish": "length"}, ""),
    ],
)
def test_reasoning_is_never_the_answer(server, cases, message, output):
    server.reply = lambda body: completion(body=body, **message)
    (answer,) = ask(server, cases[:1])
    assert (answer.output, answer.reasoning) == (output, "Say 9.")


def test_guards_on_text_apply_and_the_others_are_refused_by_name(server, cases):
    server.reply = lambda body: completion("Alder has 21 vans. It has 999 ships.", body)
    assert ask(server, cases[:1], {"verify": "withhold"})[0].output == f"Alder has 21 vans. {MARK}"
    assert ask(server, cases[:1], {"guardrail": True})[0].output == "Alder has 21 vans [A1]."
    for guards in ({"grounded": True}, {"contrastive": True}, {"confidence": True}, {"route": "fallback"}):
        with pytest.raises(HarnessError, match=f"the guard {next(iter(guards))}"):
            ask(server, cases, guards)


def test_a_run_of_served_arms_loads_no_model_probes_them_and_says_where_the_evidence_went(
    server, cli, depot_rows, calls
):
    opened = calls(ModelHandle, "__init__")
    write_rows(Path("rows.jsonl"), depot_rows)
    write_rows(Path("train.jsonl"), depot_rows[:12])
    Path("m").mkdir()
    arm = f'server = "{server.url}"\nmodel = "m"'
    Path("study.toml").write_text(
        f'[data]\ncases = "rows.jsonl"\n[trust]\n[arms.unknown]\n{arm}\n[arms.known]\n{arm}\ntrained_on = "train.jsonl"'
    )
    result = cli("run", "study.toml", "--out", "run", "--check-determinism", "--set", 'split.unseen=["Goole", "Hythe"]')
    run, where = open_run(Path("run")), f"m at {server.url} (this machine)"
    assert not opened
    assert where in result.stderr
    assert where in Path("run/report.html").read_text()
    assert [arm.holdout_verified for arm in run.arms.values()] == [False, True]
    assert (run.determinism["repeat"], run.determinism["batch_size_1"]) == ([], [])
    assert "holdout leaks" in cli("run", "study.toml", "--set", 'split.unseen=["Alder"]', code=2).stderr
    assert json.loads(Path("run/summary.json").read_bytes())["arms"]["known"]["trust"]
    refused = cli("run", "study.toml", "--set", "arms.known.guards.grounded=true", code=2)
    assert "the guard grounded needs the model's logits" in refused.stderr


def test_mlx_lm_s_own_server_gives_the_answers_of_the_local_model(cli, tiny_model, depot_rows, tmp_path):
    write_rows(Path("rows.jsonl"), depot_rows[:3])
    common = ["generate", "rows.jsonl", "--model", tiny_model, "--max-tokens", 8]
    local = cli(*common, "--set", "precision=full", "--backend", "mlx").stdout
    with mlx_server(tmp_path / "log", "--model", tiny_model) as url:
        assert cli(*common, "--server", url).stdout == local
        assert "Asking" not in cli(*common, "--server", url).stderr


def test_tools_calls_and_results_are_sent_as_the_api_takes_them(server):
    turns = [
        {"role": "user", "content": "Pots?"},
        {"role": "assistant", "tool_calls": [{"name": "count", "arguments": {"of": "pots"}}], "weight": 0},
        {"role": "tool", "content": "40 pots"},
    ]
    ask(server, [case_from_row({"messages": turns, "tools": [{"name": "count"}]})])
    body = next(body for body in server.bodies if "tools" in body)
    _, call, result = body["messages"]
    assert body["tools"] == [{"type": "function", "function": {"name": "count"}}]
    assert call["tool_calls"][0]["function"] == {"name": "count", "arguments": '{"of": "pots"}'}
    assert (result["tool_call_id"], "weight" in call) == (call["tool_calls"][0]["id"], False)


def test_a_server_that_fails_on_the_test_prompt_still_answers_cases(server, cli, depot_rows):
    failing(server, "outlook", lambda _: (500, {}))
    write_rows(Path("rows.jsonl"), depot_rows[:1])
    result = cli("generate", "rows.jsonl", "--server", server.url, "--model", "m", "--server-option", "retries=0")
    assert "failed on a test prompt" in result.stderr
    assert (json.loads(result.stdout)["output"], len(server.asked("outlook"))) == ("[A1] Alder has 21 vans.", 2)
