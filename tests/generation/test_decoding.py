import shutil
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.generation.decoding import DecodeJob
from harness.generation.local import LocalGenerator
from harness.generation.settings import GenerateSettings
from harness.generation.speculation import Ngrams, PromptLookup


@pytest.fixture
def jobs(tiny_base, depot_rows):
    return [
        DecodeJob([tiny_base.encoder.prompt([{"role": "user", "content": row["prompt"]}])]) for row in depot_rows[:7]
    ]


def generator(base, **settings):
    return LocalGenerator("test", base, GenerateSettings(**{"max_tokens": 40} | settings), depth=2)


def test_the_text_and_finish_reasons_are_stock_mlx_lm_s(tiny_base, jobs):
    from mlx_lm.generate import BatchGenerator

    stock = BatchGenerator(tiny_base.model.network, max_tokens=150, stop_tokens=[[tiny_base.encoder.stop]])
    expected = {uid: ([], []) for uid in stock.insert([list(job.prompts[0]) for job in jobs])}
    while responses := stock.next_generated():
        for response in responses:
            expected[response.uid][0].extend([response.token] * (response.finish_reason != "stop"))
            expected[response.uid][1].append(response.finish_reason)
    stock.close()
    answers = generator(tiny_base, max_tokens=150).decode(jobs)
    assert [(a.tokens, a.finish_reason) for a in answers] == [(tokens, ends[-1]) for tokens, ends in expected.values()]
    assert {answer.finish_reason for answer in answers} == {"stop", "length"}


def test_drafts_save_passes_and_change_no_token(tiny_base, jobs, calls):
    passes = calls(tiny_base.model, "advance")
    plain = generator(tiny_base, drafts=False, batch_size=1).decode(jobs)
    needed = len(passes)
    targets = [tiny_base.encoder.decode(answer.tokens) for answer in plain]
    assert replace(generator(tiny_base, batch_size=1), targets=targets).decode(jobs) == plain
    assert len(passes) - needed < needed / 2


def test_a_resume_decodes_only_the_missing_batches_and_keeps_them_the_same(tiny_base, jobs, calls):
    first, again = generator(tiny_base, batch_size=3), generator(tiny_base, batch_size=3)
    expected = first.decode(jobs)
    min(tiny_base.answers.folder.iterdir()).unlink()
    prefills = calls(tiny_base.model, "prefill")
    assert again.decode(jobs) == expected
    assert [len(batch) for batch in again.batches] == [2, 2, 3]
    assert len(prefills) in (3, 4)


def test_the_frozen_prefill_is_shared_between_arms(tiny_base, jobs, calls):
    expected = generator(tiny_base).decode(jobs)
    shutil.rmtree(tiny_base.answers.folder)
    frozen = calls(tiny_base.model, "freeze")
    assert generator(tiny_base).decode(jobs) == expected
    assert not frozen


@given(st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=40), min_size=1, max_size=6), st.integers(0, 20))
def test_drafts_keep_to_their_room_and_fill_a_pass_only_while_it_is_free(prompts, room):
    rooms, rows = dict.fromkeys(range(len(prompts)), room), dict.fromkeys(range(len(prompts)), 1)
    drafts = PromptLookup(prompts, Ngrams()).propose(rooms, rows, lambda size: 1 if size <= 12 else 100)
    assert all(len(draft) <= room for draft in drafts.values())
    assert len(prompts) + sum(map(len, drafts.values())) <= 12
