import json
from dataclasses import replace
from pathlib import Path

import pytest

from harness.errors import HarnessError
from harness.experiment.judging import compare_files, judge_run, publish
from harness.report.exports import to_markdown
from harness.runs import Training, open_run
from harness.scoring.findings import KINDS
from harness.stats.sections import Section, Table
from harness.studies import Study
from tests.report.arms import STOCK, first_of_each, make_run, rows, save

TRAINING = rows(start=20, split=None)


def test_the_summary_keeps_the_contract():
    folder = make_run(rows(first_of_each), rows(), TRAINING)
    assert publish(folder).verdict == "generalises"
    summary = json.loads((folder / "summary.json").read_text())
    base, tuned = summary["arms"]["base"], summary["arms"]["tuned"]
    assert (summary["verdict"], summary["holdout"], summary["caveats"]) == ("generalises", "verified", [])
    assert base["rates"] == dict.fromkeys(KINDS, 0) | {"any": 0.5, "L1": 0.5}
    assert (base["cases"], base["coverage"], base["adapter"], tuned["adapter"]) == (16, 1, None, "adapters/tuned")
    assert summary["pairs"][0]["splits"]["unseen"]["fixed"] == 8
    assert "Generalises" in (folder / "report.html").read_text()


def test_rows_pair_by_id_and_share_their_labels():
    bare = [{key: row[key] for key in ("id", "source", "output")} for row in reversed(rows())]
    assert compare_files([save("a.jsonl", rows(first_of_each)), save("b.jsonl", bare)]).verdict == "generalises"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"id": "other"}, "a.jsonl:2: id 't0-1' is not in b.jsonl"),
        ({"source": "Revenue was USD 9 million."}, "b.jsonl:2: the evidence of 't0-1' differs"),
        ({"split": "seen"}, "b.jsonl:2: the `split`"),
        ({"topic": "else"}, "b.jsonl:2: the `topic`"),
    ],
)
def test_arms_that_answered_different_cases_are_refused(change, message):
    tuned = rows()
    tuned[1] |= change
    with pytest.raises(HarnessError, match=message):
        compare_files([save("a.jsonl", rows()), save("b.jsonl", tuned)])


def test_a_topic_cannot_be_both_seen_and_unseen():
    mixed = rows()
    mixed[1] |= {"split": "seen", "topic": "Topic_0"}
    with pytest.raises(HarnessError, match="held out whole"):
        compare_files([save("a.jsonl", mixed), save("b.jsonl", mixed)])


def test_files_of_one_name_are_told_apart():
    first, second = save("old/tuned.jsonl", rows()), save("new/tuned.jsonl", rows())
    assert list(compare_files([first, second]).arms) == ["old/tuned", "new/tuned"]
    assert list(compare_files([first, first]).arms) == ["tuned-1", "tuned-2"]


def test_the_holdout_of_files_is_only_declared_until_the_training_data_is_named():
    paths = [save("base.jsonl", rows(first_of_each)), save("tuned.jsonl", rows())]
    assert compare_files(paths).to_json()["holdout"] == "declared and not verified"
    assert compare_files(paths, trained_on=[save("train.jsonl", TRAINING)]).to_json()["holdout"] == "verified"
    with pytest.raises(HarnessError, match="leaks"):
        compare_files(paths, trained_on=[save("train.jsonl", TRAINING + rows(topics=1, split=None))])


def test_the_test_file_of_a_data_folder_is_not_training():
    save("data/train.jsonl", [row | {"topic": None} for row in TRAINING])
    save("data/test.jsonl", rows())
    result = compare_files([save("base.jsonl", rows()), save("tuned.jsonl", rows())], trained_on=[Path("data")])
    assert "notes and text only" in result.caveats[0]


@pytest.mark.parametrize("lost", ["rows", "file", "parent"])
def test_a_run_with_unknown_training_data_says_so(lost):
    folder = make_run(rows(), rows(), None if lost == "rows" else TRAINING, holdout_verified=lost != "parent")
    if lost == "file":
        (folder / "data/train.jsonl").unlink()
    assert "declared and not verified for tuned" in judge_run(folder).caveats[0]


def test_each_fold_is_checked_against_its_own_training():
    halves = [rows(topics=4, start=start) for start in (0, 4)]
    tuned = [row | {"fold": fold} for fold, half in enumerate(halves) for row in half]
    for fold, half in enumerate(reversed(halves)):
        save(f"run/data/{fold}.jsonl", half)
    right, swapped = ([Training("a", fold, rows=f"data/{fold ^ flip}.jsonl") for fold in (0, 1)] for flip in (0, 1))
    assert judge_run(make_run(rows(first_of_each), tuned, trainings=right)).pairs[0].topics.folds == 2
    with pytest.raises(HarnessError, match="leaks"):
        judge_run(make_run(rows(), tuned, trainings=swapped))


def test_further_seeds_are_averaged():
    save("run/tuned.2.jsonl", rows(first_of_each))
    arm = publish(make_run(rows(), rows(), files=["tuned.jsonl", "tuned.2.jsonl"])).to_json()["arms"]["tuned"]
    assert (arm["cases"], arm["rates"]["any"]) == (16, 0.25)


def test_calculations_stay_out_of_the_fault_rates():
    sums = [{"id": "sum", "prompt": "What is 12 times 12?", "output": "144", "grounded": False}]
    result = publish(make_run(rows() + sums, rows() + sums, TRAINING))
    arm = result.to_json()["arms"]["tuned"]
    assert (arm["cases"], arm["graded_cases"], arm["rates"]["any"]) == (17, 16, 0)
    only = publish(make_run(sums, sums)).to_json()
    assert (only["verdict"], only["arms"]["tuned"]["rates"]["any"]) == ("inconclusive", None)


@pytest.mark.parametrize(
    ("source", "refusal"),
    [
        ("Management was cautious about the new plant.", "No comment."),
        ("경영진은 신규 공장에 신중하다.", "답변할 수 없습니다."),
    ],
)
def test_a_refusal_says_less_even_where_nothing_can_be_checked(source, refusal):
    base, faithful, refusing = (
        save(f"{name}.jsonl", [row | {"source": f"{source} ({row['id']})", "output": output} for row in rows()])
        for name, output in (("base", source + STOCK), ("faithful", source), ("refusing", refusal))
    )
    results = [compare_files([base, tuned]) for tuned in (faithful, refusing)]
    assert [(result.verdict, result.passed) for result in results] == [("generalises", True), ("says-less", False)]


def test_a_template_is_traced_to_the_rows_that_taught_it():
    training = rows(lambda topic, index: (topic, index) == (21, 0), start=20, split=None)
    result = publish(make_run(rows(), rows(first_of_each), training))
    [template] = result.to_json()["arms"]["tuned"]["templates"]
    assert (result.verdict, result.passed, template["share"]) == ("worse", False, 0.5)
    assert "5.6 billion" in template["text"]
    assert template["training_rows"] == ["run/data/train.jsonl:3"]


def test_a_phrase_is_traced_too():
    slogan = " Leadership celebrates wonderful teamwork everywhere."
    tuned, training = ([row | {"output": row["output"] + slogan} for row in part] for part in (rows(), TRAINING[:2]))
    [template] = judge_run(make_run(rows(), tuned, training + TRAINING[2:])).arms["tuned"].templates
    assert [row.id for row in template.rows] == ["t20-0", "t20-1"]


def test_the_recipe_names_the_pair_and_a_later_choice_is_marked():
    folder = make_run(rows(first_of_each), rows(), TRAINING, recipe={"compare": {"primary": ["tuned", "base"]}})
    assert judge_run(folder).verdict == "worse"
    assert "not the recipe's primary pair" in judge_run(folder, compare={"primary": ["base", "tuned"]}).caveats[0]


def test_an_arm_that_its_grader_guards_is_marked():
    [caveat] = judge_run(make_run(rows(first_of_each), rows(), TRAINING, self_graded=True)).caveats
    assert "tuned is graded by the same scorer that guards it" in caveat


def test_a_section_reaches_the_summary_the_tables_and_the_page(monkeypatch):
    tables = [Table("Short", ["arm"], [["brief cell"]]), Table("Long", ["arm"], [["long cell"]], page_only=True)]
    section = Section("extra", "Extra", tables, {"tuned": 1}, {("base", "tuned"): 2}, {("tuned", "t0-0"): ["a remark"]})
    study = Study(sections=[lambda comparison: section, lambda comparison: None])
    monkeypatch.setattr("harness.experiment.studies.all_studies", lambda: [study])
    result = publish(make_run(rows(), rows()))
    summary, page, markdown = result.to_json(), Path("run/report.html").read_text(), to_markdown(result)
    assert (summary["arms"]["tuned"]["extra"], summary["pairs"][0]["extra"]) == (1, 2)
    assert all(words in page for words in ("brief cell", "long cell", "a remark"))
    assert ("brief cell" in markdown, "long cell" in markdown) == (True, False)


def test_named_training_data_tells_unseen_topics_but_not_by_its_validation_part():
    paths = [save("base.jsonl", rows(first_of_each, split=None)), save("tuned.jsonl", rows(split=None))]
    save("data/train.jsonl", TRAINING)
    save("data/valid.jsonl", rows(split=None))
    assert compare_files(paths).verdict == "promising"
    assert compare_files(paths, trained_on=[Path("data")]).verdict == "generalises"


def test_a_gain_on_the_training_rows_themselves_says_so():
    result = judge_run(make_run(rows(first_of_each, split=None), rows(split=None), rows(topics=3, split=None)))
    assert "tuned was trained on the very prompt of 6 cases" in result.caveats[0]


@pytest.mark.parametrize("content", ["", "[]", '{"format": 1, "recipe": 3, "arms": {}}'])
def test_a_damaged_manifest_says_what_to_do(content):
    folder = make_run(rows(), rows())
    (folder / "run.json").write_text(content)
    with pytest.raises(HarnessError, match="Delete it"):
        judge_run(folder)


@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize(("topics", "setting"), [(4, "--folds"), (8, "--seeds")])
def test_only_an_arm_that_trains_is_told_to_train_more(seed, topics, setting):
    folder = make_run(rows(lambda *_: True, topics), rows(topics=topics), TRAINING)
    run = open_run(folder)
    run.arms["tuned"].trainings[0] = replace(run.arms["tuned"].trainings[0], seed=seed)
    run.save()
    assert (setting in judge_run(folder).to_json()["next"]) == (seed is not None)
