import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import score
from harness.backends import select
from harness.backends.handle import ModelHandle
from harness.backends.memory import OutOfMemory
from harness.backends.tiny import make_tiny_model
from harness.errors import HarnessError
from harness.generation import costs, local
from harness.generation.costs import ROWS, PassCosts
from harness.generation.decoding import Backtrack, DecodeJob, Scheduler
from harness.generation.local import LocalGenerator, Request, decode_together, repeat_first_rounds
from harness.generation.settings import GenerateSettings
from harness.generation.speculation import Ngrams, PromptLookup
from tests.backends.stock import BACKENDS, random_lora


@pytest.fixture
def jobs(tiny_base, depot_rows):
    return [
        DecodeJob([tiny_base.encoder.prompt([{"role": "user", "content": row["prompt"]}])]) for row in depot_rows[:7]
    ]


@pytest.fixture
def passes(monkeypatch):
    """For each pass, its layout and whether it was started before the one before was read."""
    seen, start = [], Scheduler._start

    def watched(self, drafts, after=None):
        started = start(self, drafts, after)
        seen.append((started.layout, after is not None))
        return started

    monkeypatch.setattr(Scheduler, "_start", watched)
    return seen


def generator(base, lora=None, **settings):
    settings = GenerateSettings(**{"max_tokens": 40, "stop_loops": False} | settings)
    return LocalGenerator("test", base, settings, lora, depth=2)


def one_at_a_time(base, lora, job, max_tokens=40):
    """The plainest loop there is: every token from a fresh pass over the whole text."""
    from harness.backends.protocol import Segment

    base.model.use(lora)
    tokens = []
    while len(tokens) < max_tokens:
        texts = [[*prompt, *tokens] for prompt in job.prompts]
        logits = [base.model.advance([base.model.prefill(Segment([]))], [text])[-1] for text in texts]
        for processor in job.processors:
            logits = processor(tokens, logits)
        token = job.sampler(tokens, logits[0])
        if token in base.encoder.stops:
            break
        tokens = tokens[: -token.count] if isinstance(token, Backtrack) else [*tokens, token]
    return tokens


def hesitant(seed):
    """Samples, and now and then takes tokens back."""
    random = np.random.default_rng(seed)

    def sample(tokens, logits):
        if len(tokens) > 3 and random.random() < 0.1:
            return Backtrack(3)
        return int((logits + random.gumbel(size=len(logits)) / 4).argmax())

    return sample


def test_the_text_and_finish_reasons_are_stock_mlx_lm_s(tiny_base, jobs):
    from mlx_lm.generate import BatchGenerator

    stock = BatchGenerator(tiny_base.model.network, max_tokens=150, stop_tokens=[[tiny_base.encoder.stop]])
    expected = {uid: ([], []) for uid in stock.insert([list(job.prompts[0]) for job in jobs])}
    while responses := stock.next_generated():
        for response in responses:
            expected[response.uid][0].extend([response.token] * (response.finish_reason != "stop"))
            expected[response.uid][1].append(response.finish_reason)
    stock.close()
    answers = generator(tiny_base, max_tokens=150, batch_size=3).decode(jobs)
    assert [(a.tokens, a.finish_reason) for a in answers] == [(tokens, ends[-1]) for tokens, ends in expected.values()]
    assert {answer.finish_reason for answer in answers} == {"stop", "length"}


@pytest.mark.parametrize("sliding", [False, True])
@pytest.mark.parametrize("backend", BACKENDS)
def test_arms_twins_and_samplers_in_the_same_passes_get_their_own_answers(backend, sliding, jobs, passes):
    window = {"sliding_window": 8, "layer_types": ["sliding_attention", *["full_attention"] * 2]} if sliding else {}
    folder = make_tiny_model(Path("model"), "mistral", **window)

    def mixed():
        twins = DecodeJob([jobs[1].prompts[0], jobs[2].prompts[0][9:]], [lambda _, both: [both[0] - both[1] / 2]])
        return [jobs[0], twins, *(replace(jobs[0], sampler=hesitant(seed)) for seed in (1, 2)), DecodeJob([[70]])]

    with ModelHandle(str(folder), select(backend), Path("cache")) as base:
        loras = [None, random_lora(base.model), random_lora(base.model, first=0, keys=("v_proj",), seed=1, size=0.3)]
        requests = [Request(generator(base, lora, batch_size=2, max_tokens=12), mixed()) for lora in loras]
        found = [[answer.tokens for answer in answers] for answers in decode_together(requests)]
        assert found == [[one_at_a_time(base, lora, job, 12) for job in mixed()] for lora in loras]
    assert found[0] != found[1] != found[2]
    assert any(len(set(layout.adapters)) > 1 for layout, _ in passes) != sliding


def test_the_batch_is_refilled_and_the_device_runs_ahead_of_the_host(tiny_base, jobs, passes):
    answers = generator(tiny_base, max_tokens=150, batch_size=3, drafts=False).decode(jobs)
    sizes = [len(layout.lengths) for layout, _ in passes]
    assert sizes == sorted(sizes, reverse=True)
    assert sum(sizes) <= sum(len(answer.tokens) + 2 for answer in answers)
    assert sum(not ahead for _, ahead in passes) <= len(jobs)


def test_drafts_save_passes_and_change_no_token(tiny_base, jobs, passes):
    plain = generator(tiny_base, drafts=False, batch_size=2).decode(jobs)
    needed = len(passes)
    targets = [tiny_base.encoder.decode(answer.tokens) for answer in plain]
    assert replace(generator(tiny_base, batch_size=2), targets=targets).decode(jobs) == plain
    assert len(passes) - needed < needed / 2


def test_a_resume_repeats_the_passes_of_the_unfinished_rounds_and_no_others(tiny_base, jobs, passes, monkeypatch):
    def requests():
        loras = None, random_lora(tiny_base.model)
        return [Request(generator(tiny_base, lora, batch_size=2, max_tokens=10), jobs[:5]) for lora in loras]

    expected, whole = decode_together(requests()), passes.copy()
    shutil.rmtree(tiny_base.answers.folder)
    passes.clear()
    with monkeypatch.context() as patch:
        done = iter([local._Group._round])
        patch.setattr(local._Group, "_round", lambda *args: next(done)(*args))
        with pytest.raises(StopIteration):
            decode_together(requests())
    monkeypatch.setattr(costs, "measure_table", lambda _: [1] * len(ROWS))
    costs.calibrate(tiny_base)
    assert decode_together(requests()) == expected
    assert passes == whole


def test_a_new_arm_leaves_the_stored_answers_of_the_others_alone(tiny_base, jobs, passes):
    loras = [None, *(random_lora(tiny_base.model, seed=seed) for seed in (0, 1))]
    first = [generator(tiny_base, lora) for lora in loras]
    expected = decode_together([Request(one, jobs) for one in first[:2]])
    passes.clear()
    again = generator(tiny_base, loras[1])
    assert again.decode(jobs) == expected[1]
    assert again.batches == first[1].batches
    assert not passes
    assert decode_together([Request(one, jobs) for one in first])[:2] == expected
    assert {adapter for layout, _ in passes for adapter in layout.adapters} == {0}


def test_a_repeat_makes_the_same_passes_and_notices_another_answer(tiny_base, jobs, passes):
    named = [replace(job, name=str(index)) for index, job in enumerate(jobs[:3])]
    requests = [Request(generator(tiny_base, lora), named) for lora in (None, random_lora(tiny_base.model))]
    decode_together(requests)
    first = passes.copy()
    assert repeat_first_rounds(requests) == [{"0": True, "1": True, "2": True}] * 2
    assert passes == first * 2
    astray = replace(requests[0], jobs=[replace(named[0], sampler=hesitant(0)), *named[1:]])
    assert repeat_first_rounds([astray]) == [{"0": False, "1": True, "2": True}]


def test_costs_are_measured_once(tiny_base):
    assumed, measured = costs.costs_of(tiny_base), costs.calibrate(tiny_base)
    assert measured.table == sorted(measured.table) != assumed.table
    assert costs.calibrate(tiny_base) == costs.costs_of(tiny_base) == measured


def test_samples_of_one_prompt_share_its_prefill(tiny_base, jobs, calls):
    prefills = calls(tiny_base.model, "prefill")
    generator(tiny_base).decode([replace(job, sampler=hesitant(seed)) for seed in range(3) for job in jobs[:2]])
    assert len(prefills) == 3


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("The dose is 5 mg. " * 20, "loop"),
        ("Stock: " + "ha" * 100, "loop"),
        ("| 0 | 0 | 0 |\n" * 20, "stop"),
        ("no no no no no no no no no, and then the answer goes on to say something else entirely.", "stop"),
        ("<think>" + "Let me think again. " * 12 + "</think>It is 5 mg.", "stop"),
    ],
)
def test_only_an_answer_that_the_scorer_calls_looping_is_stopped(tiny_base, jobs, text, reason):
    script = tiny_base.encoder.answer(text)

    def recite(tokens, logits):
        return [np.arange(len(logits[0])) == script[len(tokens)]]

    job = replace(jobs[0], processors=[recite])
    (answer,), (undrafted,) = (
        generator(tiny_base, max_tokens=400, stop_loops=True, drafts=drafts).decode([job]) for drafts in (True, False)
    )
    assert answer == undrafted
    assert answer.finish_reason == reason
    if reason == "loop":
        assert len(answer.tokens) < len(script) / 2
        findings = score(tiny_base.encoder.decode(answer.tokens), "5").findings
        assert "repetition" in {finding.kind for finding in findings}


def test_a_damaged_adapter_is_an_error(tiny_base, jobs):
    lora = random_lora(tiny_base.model)
    next(iter(lora.weights.values()))[0, 0] = np.nan
    with pytest.raises(HarnessError, match="not finite"):
        generator(tiny_base, lora).decode(jobs)


def test_the_frozen_prefill_is_shared_between_arms(tiny_base, jobs, calls):
    expected = generator(tiny_base).decode(jobs)
    shutil.rmtree(tiny_base.answers.folder)
    frozen = calls(tiny_base.model, "freeze")
    assert generator(tiny_base).decode(jobs) == expected
    assert not frozen


@given(st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=40), min_size=1, max_size=6), st.integers(0, 20))
def test_drafts_keep_to_their_room_and_fill_a_pass_only_while_it_is_free(prompts, room):
    rooms, rows = dict.fromkeys(range(len(prompts)), room), dict.fromkeys(range(len(prompts)), 1)
    drafter = PromptLookup(PassCosts([1 if size <= 10 else 1000 for size in ROWS]))
    for index, prompt in enumerate(prompts):
        drafter.open(index, prompt, Ngrams(), 0)
    drafts = drafter.propose(rooms, rows)
    assert all(len(draft) <= room for draft in drafts.values())
    assert len(prompts) + sum(map(len, drafts.values())) <= 10


@pytest.mark.parametrize(("apart", "drafted"), [(False, False), (True, True)])
def test_one_sure_draft_is_not_worth_padding_many_long_prompts(apart, drafted):
    drafter = PromptLookup(PassCosts(costs.ASSUMED["cpu"], 800, apart))
    for index, prompt in enumerate([[1, 2, 3] * 8000, *[range(24_000)] * 3]):
        drafter.open(index, prompt, Ngrams(), 0)
    assert bool(drafter.propose(dict.fromkeys(range(4), 9), dict.fromkeys(range(4), 1))[0]) == drafted


def test_a_full_device_gets_a_smaller_batch_and_the_same_answers(tiny_base, jobs, monkeypatch, capsys):
    uncached, start = replace(generator(tiny_base, max_tokens=8), cached=False), Scheduler._start
    expected, most = [answer.tokens for answer in uncached.decode(jobs)], 2

    def cramped(self, *arguments, **options):
        if len(self.slots) > most:
            raise OutOfMemory
        return start(self, *arguments, **options)

    monkeypatch.setattr(Scheduler, "_start", cramped)
    assert [answer.tokens for answer in uncached.decode(jobs)] == expected
    assert "generated 1 at a time" in capsys.readouterr().err
    most = 0
    with pytest.raises(HarnessError, match="ran out of memory"):
        uncached.decode(jobs)
