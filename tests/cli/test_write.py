import json

import pytest

from harness.files import write_text


@pytest.fixture
def workspace(tmp_path, tiny_model):
    write_text(tmp_path / "vault/depots/D-1.md", "The Alder depot has 21 vans.")
    write_text(tmp_path / "vault/ports/P-1.md", "부산항의 크레인은 14대이다.")
    write_text(tmp_path / "task.toml", 'vault = "vault"\ninstructions = "Report on {subject}."')
    write_text(tmp_path / "recipe.toml", f'model = "{tiny_model}"\ndata.task = "task.toml"\ngenerate.max_tokens = 30')


@pytest.mark.parametrize(("request_", "note"), [("vans at the depots", "D-1"), ("부산항 크레인 수", "P-1")])
def test_a_report_rests_on_the_retrieved_notes_and_scores_the_same_later(cli, workspace, request_, note):
    printed = cli("write", request_, "--json").stdout
    row = json.loads(printed)
    assert row["notes"] == [note]
    assert "number_confidence" in row
    assert json.loads(cli("score", "-", "--json", input=printed).stdout)["findings"] == row["findings"]


def test_the_report_goes_to_stdout_and_the_verdict_to_stderr(cli, workspace):
    result = cli("write", "anything", "--note", "P-1", "--guard", "verify=off", "--guard", "contrastive")
    assert "Notes: P-1. Guards: contrastive, grounded, confidence." in result.stderr
    assert "Verdict:" in result.stderr
    assert "Verdict:" not in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["submarines"], "no note shares a word"),
        ([" "], "The request is empty"),
        (["vans", "--note", "D-2"], "Did you mean 'D-1'?"),
        (["vans", "--guard", "groundd"], "did you mean 'grounded'?"),
        (["vans", "--guard", "route=fallback"], "--adapter"),
    ],
)
def test_mistakes_name_their_remedy(cli, workspace, arguments, message):
    assert message in cli("write", *arguments, code=2).stderr


def test_without_a_task_it_says_how_to_give_one(cli):
    assert "--task" in cli("write", "vans", code=2).stderr


def test_a_folder_of_notes_needs_no_task(cli, workspace, tmp_path):
    write_text(tmp_path / "vault/depots/D-1.md", "The Alder depot has 21 vans. Drivers wash them by hand every night.")
    printed = cli("write", "vans", "--task", "vault", "--recipe", "recipe.toml", "--json").stdout
    assert json.loads(printed)["notes"] == ["d-1-1"]
