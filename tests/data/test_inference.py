import random

import pytest

from harness.data import clustering
from harness.data.clustering import cluster, infer_topics
from harness.data.rows.reader import read_cases
from harness.data.rows.shapes import case_from_row, case_to_row
from harness.data.settings import DataSettings, SplitSettings
from harness.data.splits.split import make_splits
from harness.data.topics import is_inferred
from harness.files import write_rows


def themed(themes, each):
    """Texts of invented words, of which those of one theme draw on the same twelve."""
    rng = random.Random(0)
    pools = [["".join(rng.choices("bcdfgklmnprtvz", k=7)) for _ in range(12)] for _ in range(themes)]
    return [
        (n, f"The report covers {' and '.join(rng.sample(pool, 7))}.")
        for n, pool in enumerate(pools)
        for _ in range(each)
    ]


@pytest.mark.parametrize("most", [1500, 60])
def test_themes_are_recovered_whatever_the_order_and_from_a_sample(most, monkeypatch):
    monkeypatch.setattr(clustering, "MOST_MERGED", most)
    themes, texts = zip(*themed(6, 30), strict=True)
    names = cluster(texts, 6)
    assert len(set(names)) == len(set(zip(themes, names, strict=True))) == 6
    assert cluster(texts[::-1], 6) == names[::-1]


def test_groups_are_named_by_their_own_words_in_english_and_korean():
    texts = ["The kilns are hot.", "Our kilns are old.", "배터리가 뜨겁다.", "배터리는 낡았다."]
    first, second, third, fourth = cluster(texts, 2)
    assert (first, third) == (second, fourth)
    assert (first.split()[0], third.split()[0]) == ("kilns", "배터리")


def test_texts_with_no_word_in_common_or_none_at_all_still_make_the_groups():
    assert len(set(cluster([text for _, text in themed(20, 1)], 16))) == 16
    assert sorted(cluster(["12", "34"], 2)) == ["other", "other 2"]


def test_rows_with_no_topic_are_split_by_inferred_ones_and_say_so(tmp_path):
    write_rows(tmp_path / "a.jsonl", [{"source": text, "output": "Covered."} for _, text in themed(20, 5)])
    (split,) = make_splits(DataSettings(cases=[tmp_path / "a.jsonl"]), SplitSettings())
    unseen = [case for case in split.evaluation if case.split == "unseen"]
    assert len({case.topic for case in unseen}) == 8
    assert "20 topics inferred" in split.notices[0]
    assert all(is_inferred(case_from_row(case_to_row(case)).topic) for case in unseen)


def test_rows_that_share_a_document_get_one_topic():
    texts = [text for _, text in themed(20, 3)]
    rows = [{"source": f"[A] {text}"} for text in texts] + [{"source": f"[A] {texts[0]}\n[B] {texts[-1]}"}]
    cases = infer_topics([case_from_row(row) for row in rows])
    assert cases[0].topic == cases[-2].topic == cases[-1].topic is not None


def test_one_template_with_other_numbers_has_no_topics_and_given_topics_stay():
    template = [case_from_row({"source": f"The kiln fired {n} pots."}) for n in range(100)]
    assert infer_topics(template) == template
    phrases = [text for _, text in themed(8, 1)]
    shuffled = [case_from_row({"source": " ".join(random.Random(n).sample(phrases, 4))}) for n in range(100)]
    assert infer_topics(shuffled) == shuffled
    partly = [case_from_row({"source": text, "topic": "own" if n else None}) for n, text in themed(20, 2)]
    assert infer_topics(partly) == partly


def test_review_abstracts_fall_into_topics_of_like_size(datasets):
    topics = [case.topic for case in infer_topics(list(read_cases(datasets / "real" / "cochrane.jsonl")))]
    assert len(set(topics)) >= 16
    assert max(map(topics.count, topics)) <= len(topics) / 4
