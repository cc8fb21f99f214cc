from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness.data.settings import DataSettings, SplitSettings
from harness.data.splits.split import make_splits
from harness.errors import HarnessError
from harness.files import write_rows
from harness.settings import validate


def rows(topics, each, **fields):
    return [
        {"id": f"{t}-{n}", "topic": f"t{t}", "source": f"Kiln {t} fired {n} pots.", "output": f"{n} pots."} | fields
        for t in (range(topics) if isinstance(topics, int) else topics)
        for n in range(each)
    ]


def file(content, name="rows.jsonl"):
    write_rows(Path(name), content)
    return name


def splits(data, seed=0, folds=0, **split):
    data = {"cases": file(data)} if isinstance(data, list) else data
    return make_splits(validate(DataSettings, data), validate(SplitSettings, split), seed, folds)


def part(split, label):
    return [case for case in split.evaluation if case.split == label]


def topics(cases):
    return {case.topic for case in cases}


def ids(cases):
    return [case.id for case in cases]


@pytest.mark.parametrize(("count", "each", "held_out"), [(2, 15, 1), (6, 5, 2), (12, 3, 6), (18, 4, 8), (100, 35, 25)])
def test_the_default_holdout_suits_the_data(count, each, held_out):
    (split,) = splits(rows(count, each))
    assert len(topics(part(split, "unseen"))) == held_out
    assert 0 < len(part(split, "seen")) <= 200
    assert any("it takes 6" in notice for notice in split.notices) == (held_out < 6)


@given(st.lists(st.integers(1, 6), min_size=2, max_size=14), st.integers(0, 99), st.randoms())
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
def test_a_split_loses_nothing_leaks_nothing_and_ignores_row_order(sizes, seed, rng):
    data = [row for topic, size in enumerate(sizes) for row in rows([topic], size)]
    (split,) = splits(data, seed)
    assert sorted(ids(split.train + split.evaluation)) == sorted(row["id"] for row in data)
    assert part(split, "unseen")
    assert topics(part(split, "unseen")).isdisjoint(topics(split.train + split.validation))
    assert topics(part(split, "seen")) <= topics(split.train)
    assert all(case.output is None and case.reference for case in split.evaluation)
    rng.shuffle(data)
    assert set(ids(splits(data, seed)[0].train)) == set(ids(split.train))


def test_topics_are_held_out_by_name_number_share_or_seed():
    data = rows(20, 2)
    assert topics(part(splits(data, unseen=["T3", "t4"])[0], "unseen")) == {"t3", "t4"}
    assert [len(topics(part(splits(data, unseen=value)[0], "unseen"))) for value in (0, 7, 0.5)] == [0, 7, 10]
    assert ids(splits(data, seed=1)[0].train) != ids(splits(data, seed=2)[0].train)


def test_by_default_a_topic_with_most_of_the_rows_is_trained_on():
    assert all("t0" in topics(splits(rows([0], 40) + rows([1, 2], 3), seed)[0].train) for seed in range(6))


def test_without_topics_nothing_is_unseen_and_a_document_stays_on_one_side():
    data = [row | {"id": f"{row['id']}{ask}", "instruction": ask} for row in rows(1, 15, topic=None) for ask in "ab"]
    (split,) = splits(data)
    assert (len(split.train), len(part(split, None)), len(split.evaluation)) == (24, 6, 6)
    assert {case.evidence for case in split.train}.isdisjoint(case.evidence for case in split.evaluation)
    assert "memorisation cannot be ruled out" in split.notices[0]


def test_a_row_that_repeats_unseen_text_is_left_out_and_named():
    data = rows(3, 4)
    data[0]["source"] = data[-1]["source"]
    (split,) = splits(data, unseen=["t2"])
    assert "0-0" not in ids(split.train + split.validation + split.evaluation)
    assert "1 row, at rows.jsonl:1." in split.notices[0]


@pytest.mark.parametrize("nothing", ["", None])
def test_a_row_with_no_target_is_answered_and_named(nothing):
    (split,) = splits(rows(2, 2) + rows([0], 1, id="open", source="No figure.", output=nothing), unseen=["t1"], seen=0)
    assert ids(part(split, "seen")) == ["open"]
    assert "no target: 1 row, at rows.jsonl:5." in split.notices[0]


def test_a_repeated_prompt_is_answered_once():
    (split,) = splits([*rows(2, 2), rows([1], 1)[0] | {"id": "again"}], unseen=["t1"])
    assert ids(part(split, "unseen")) == ["1-0", "1-1"]


def test_limits_keep_as_many_topics_as_they_can():
    (split,) = splits(rows(18, 4), max_train=6, max_seen=3, max_unseen=8)
    assert [len(topics(cases)) for cases in (split.train, part(split, "unseen"))] == [6, 8]
    assert len(split.train) == 6
    assert len(part(split, "seen")) <= 3
    assert topics(part(split, "seen")) <= topics(split.train)


def test_folds_answer_every_case_once():
    made = splits(rows(9, 3), folds=4)
    assert sorted(name for split in made for name in ids(part(split, "unseen"))) == [row["id"] for row in rows(9, 3)]
    for split in made:
        assert len(split.train) + len(split.evaluation) == 27
        assert topics(split.train).isdisjoint(topics(split.evaluation))
        assert split.validation == split.notices == []


def test_rows_keep_the_split_that_they_carry():
    data = rows(2, 3) + rows([2], 2, split="Unseen")
    data[0]["split"] = "seen"
    (split,) = splits(data)
    assert [(case.id, case.split) for case in split.evaluation] == [
        ("0-0", "seen"),
        ("2-0", "unseen"),
        ("2-1", "unseen"),
    ]
    assert len(split.train) == 5


def test_where_every_row_is_marked_the_seen_ones_are_trained_on():
    (split,) = splits(rows(2, 5, split="seen") + rows([2], 2, split="unseen"))
    assert [len(cases) for cases in (split.train, part(split, "seen"), part(split, "unseen"))] == [8, 2, 2]


def test_given_files_are_labelled_by_topic_and_validation_avoids_unseen_topics():
    data = {
        "train": file(rows(2, 2)),
        "eval": file(rows([1, 2], 3)[1:], "e.jsonl"),
        "validation": file(rows([0, 2], 1), "v.jsonl"),
    }
    (split,) = splits(data)
    assert [case.split for case in split.evaluation] == ["seen"] * 2 + ["unseen"] * 3
    assert ids(split.validation) == ["0-0"]
    assert "also in training" in split.notices[0]


def test_a_folder_given_for_training_keeps_its_test_rows_out():
    for name, topic in (("train", 0), ("valid", 1), ("test", 2)):
        file(rows([topic], 2), f"data/{name}.jsonl")
    for data in ({"train": "data"}, {"cases": "data"}, {"train": "data", "eval": "data"}):
        (split,) = splits(data)
        assert [topics(cases) for cases in (split.train, split.validation, split.evaluation)] == [
            {"t0"},
            {"t1"},
            {"t2"},
        ]


def test_evaluation_alone_keeps_its_labels():
    (split,) = splits({"eval": file(rows(2, 2))})
    assert (split.train, len(part(split, None))) == ([], 4)


def test_sources_are_sampled_declared_and_given_distinct_ids():
    name = file(rows(2, 5))
    (split,) = splits({"train": [name, {"path": name, "rows": 3, "grounded": False}]})
    assert len(set(ids(split.train))) == 13
    assert [case.grounded for case in split.train] == [True] * 10 + [False] * 3


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (rows(3, 2), {"unseen": ["t22"]}, "Did you mean 't2'"),
        (rows(3, 2), {"unseen": 3}, "leaves none to train on"),
        (rows(3, 2), {"unseen": 1.5}, "share between 0 and 1"),
        (rows(3, 2), {"folds": 4}, "Set folds from 2 to 3"),
        (rows(3, 2), {"seen": "phrasings"}, "needs a task"),
        (rows(3, 2, topic=""), {"unseen": 1}, "No row has a topic"),
        (rows(3, 2, source="One text for all."), {}, "The holdout leaks"),
        ([*rows(1, 2), *rows([0], 1, id="x", split="unseen")], {}, "shares the topic 't0'"),
        (rows(2, 2) + rows([2], 1, split="unseen"), {"folds": 2}, "split already"),
        ({"cases": "a", "train": "b"}, {}, "give one of"),
        ({}, {}, "No data is named"),
    ],
)
def test_an_impossible_split_is_refused(data, options, message):
    with pytest.raises(HarnessError, match=message):
        splits(data, **options)
