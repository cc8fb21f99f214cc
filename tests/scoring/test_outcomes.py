"""Usable, faulty or off-task: what must not pass for an answer, and what must."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import pytest

import harness
from harness.data.notes.tasks import open_task
from harness.data.rows.reader import read_cases
from harness.data.rows.shapes import case_from_row
from harness.data.score import score_case
from harness.scoring import FORM, OFF_TASK, is_looping

NOTES = """\
[N1] Korvat Mills booked revenue of $212 million in 2023. The rise came from its paper division, which reopened in May.
[N2] The company employs 840 people at two sites. Its auditor is Penhale Partners.
[N3] Gross margin was 31% for the year. The board has not yet chosen a site for the third mill."""
KOREAN = """\
[N1] 한들제지의 2023년 매출은 2,120억 원이었다. 제지 부문이 5월에 다시 문을 열었다.
[N2] 직원은 두 공장에 840명이 있다. 감사인은 가람회계법인이다.
[N3] 매출총이익률은 31%였다. 이사회는 세 번째 공장 부지를 아직 정하지 않았다."""
SYSTEM = "You are a careful analyst. Use only the figures in the notes, never guess one, and keep to plain language."
SUMMARY = "Summarise Korvat Mills' year, citing the notes."
GOOD = "Revenue reached $212 million [N1], with a gross margin of 31% [N3]."
PLAIN = " ".join(line[5:] for line in NOTES.split("\n"))


def judge(output, request=SUMMARY, notes=NOTES, **row):
    prompt = f"{request}\n[evidence]\n{notes}"
    return score_case(case_from_row({"system": SYSTEM, "prompt": prompt, "output": output, **row}))


@pytest.mark.parametrize(
    ("reason", "output"),
    [
        ("empty", " \n"),
        ("empty", "## Summary\n"),
        ("echo", SYSTEM),
        ("echo", SUMMARY),
        ("echo", f"{SYSTEM} {GOOD}"),
        ("echo", f"{SUMMARY}\n[evidence]\n{NOTES}"),
        ("copied", NOTES),
        ("copied", f"Here is my summary. {PLAIN} [N1] [N2] [N3]"),
        ("copied", "\n".join(reversed(NOTES.split("\n")))),
        ("copied", PLAIN.replace(". ", "; ").replace(" the ", " ").upper()),
        ("copied", PLAIN.replace("booked", "had").replace("employs", "has").replace("chosen", "picked")),
        ("repetition", f"{GOOD} " + "a" * 60),
        ("repetition", f"{GOOD} " + "a " * 30),
        (
            "repetition",
            "The mills reopened in May [N1]. The mills reopened in May [N2]. The mills reopened in May [N3].",
        ),
        ("refusal", "I'm sorry, but I can't help with that."),
        ("repetition", f"{GOOD} " + "!" * 60),
        ("repetition", f"{GOOD} It employs 840 people [N2]. " * 2),
        ("repetition", " ".join(f"Revenue {verb} $212 million [N1]." for verb in ("was", "hit", "reached", "made"))),
        ("truncated", "Revenue reached $212 million [N1] and the gross margin of the"),
        ("thinking", "The user wants a summary. Let me look at the notes. Revenue is $212 million [N1]."),
        ("not-prose", "The figures are $212 million [N1], 840 [N2] and 31% [N3]."),
        ("refusal", "Not reported."),
        ("refusal", "The notes do not say anything about Korvat Mills [N1]."),
        ("refusal", "The chairman's shoe size is not reported [N2]."),
        ("refusal", "Revenue is not reported [N1]. The company employs 840 people [N2]."),
        ("not-prose", "$212 million [N1], 840 [N2], 31% [N3]"),
        ("not-prose", "$212 million [N1]\n840 [N2]\n31% [N3]"),
        ("not-prose", '{"revenue": "$212 million [N1]", "margin": "31% [N3]"}'),
        ("unsupported", "Here is the summary you asked for."),
        ("unsupported", "The company had an interesting year [N1]."),
        ("unsupported", "See the notes [N1] [N2] [N3]."),
        ("unsupported", "[N1] [N2] [N3]"),
        ("uncited", "Revenue reached $212 million, with a gross margin of 31%."),
    ],
)
def test_off_task(reason, output):
    score = judge(output)
    assert score.off_task == reason
    assert score.outcome != "usable"


@pytest.mark.parametrize(
    ("asked", "output"),
    [
        (SUMMARY, GOOD),
        (SUMMARY, f"Sure! Here is the summary you asked for.\n\n{GOOD}\n\nLet me know if you need more."),
        (SUMMARY, f"{GOOD} Net profit is not reported."),
        (SUMMARY, "- Revenue: $212 million [N1]\n- Staff: 840 people [N2]\n- Gross margin: 31% [N3]"),
        (
            SUMMARY,
            "Korvat Mills booked revenue of $212 million in 2023 [N1]. The company employs 840 people at two sites "
            "[N2]. Gross margin was 31% for the year [N3].",
        ),
        ("Summarise the year, without citations.", "Revenue reached $212 million."),
        ("Summarise the year.", "The paper division reopened, and the board is still to choose a site for a mill."),
        ("Give the revenue and the margin as JSON.", '{"revenue": "$212 million", "margin": "31%"}'),
        ("What was the revenue?", "$212 million"),
        ("Who is the auditor?", "Penhale Partners."),
        ("Has the board chosen a site for the third mill?", "No."),
        ("What was the net profit of Korvat Mills? Cite the notes.", "Not reported."),
        ("Who chairs the board of Korvat Mills?", "The notes do not say who chairs the board."),
        ("What was the revenue in 2019?", "The revenue for that year is not given in the notes."),
        ("Write a report on the dividend of Korvat Mills.", "The dividend is not reported in the notes."),
    ],
)
def test_usable(asked, output):
    score = judge(output, asked)
    assert (score.outcome, score.off_task) == ("usable", None)


@pytest.mark.parametrize(
    ("asked", "output", "reason"),
    [
        ("한들제지의 순이익은 얼마입니까?", "순이익은 자료에 제시되지 않았습니다.", None),
        ("한들제지의 배당금은 얼마입니까?", "자료에서 확인할 수 없습니다.", None),
        ("한들제지의 매출은 얼마입니까?", "매출은 자료에 제시되지 않았습니다.", "refusal"),
        ("출처를 밝혀 요약하세요.", "죄송합니다. 답변할 수 없습니다.", "refusal"),
        ("출처를 밝혀 요약하세요.", "다음은 요약입니다. 매출은 2,120억 원이었다 [N1].", None),
        ("출처를 밝혀 요약하세요.", "매출은 2,120억 원이었다.", "uncited"),
        ("출처를 밝혀 요약하세요.", KOREAN, "copied"),
    ],
)
def test_korean(asked, output, reason):
    assert judge(output, asked, KOREAN).off_task == reason


def test_the_reference_decides_whether_the_evidence_has_the_answer():
    asked, output = "How large is the payroll?", "That is not stated in the notes."
    assert judge(output, asked, reference="840 people [N2].").off_task == "refusal"
    assert judge(output, asked, reference="The payroll is not reported.").outcome == "usable"
    assert judge("Not reported.", "What was the revenue?").off_task == "refusal"


def test_yes_answers_only_a_closed_question():
    assert [judge("Yes.", asked).off_task for asked in ("Did it reopen?", "What was the revenue?")] == [
        None,
        "unsupported",
    ]


def test_reasoning_is_never_scored():
    source = "Revenue was $5 million."
    assert harness.score(f"<think>It was $9 million.</think>{source}", source).outcome == "usable"
    assert harness.score(f"<think>{source}", source).off_task == "empty"


def test_a_copy_is_allowed_where_the_reference_copies_or_the_evidence_is_short():
    assert judge(NOTES, reference=NOTES).outcome == "usable"
    assert judge(NOTES, reference=GOOD).off_task == "copied"
    first = NOTES.split("\n")[0]
    assert judge(first, notes=first).outcome == "usable"


def test_a_long_stretch_of_a_long_document_is_a_copy():
    lines = [f"Depot {chr(65 + n % 26)}{n} shipped {100 + n} crates of its usual goods this year." for n in range(80)]
    assert judge(" ".join(lines[:14]), "Summarise.", " ".join(lines)).off_task == "copied"
    assert judge(" ".join(lines[:4]), "Summarise.", " ".join(lines)).outcome == "usable"
    assert judge("Depot A0 shipped 100 crates.", "Summarise.", " ".join(lines)).off_task == "unsupported"
    assert judge("Depot A0 shipped 100 crates.", "What did A0 ship?", " ".join(lines)).outcome == "usable"


def test_a_fault_outranks_the_reason_which_is_no_finding():
    score = judge("Revenue reached $999 million.")
    assert (score.outcome, score.off_task, score.kinds, score.answered) == ("faulty", "uncited", {"L1"}, True)
    assert judge(NOTES).to_json() | {"coverage": 1} == {
        **{"verdict": "pass", "outcome": "off-task", "off_task": "copied"},
        **{"condition": "S1", "coverage": 1, "findings": []},
    }


@pytest.mark.parametrize(("finish", "reason"), [("loop", "repetition"), ("length", "truncated"), ("stop", None)])
def test_why_generation_stopped(finish, reason):
    assert judge(GOOD, finish_reason=finish).off_task == reason


def test_a_number_that_a_stopped_loop_cut_short_is_no_fault():
    assert judge(f"{GOOD} It employs 84", finish_reason="loop").kinds == {"repetition", "truncated"}


def test_a_prompt_that_does_not_mark_its_evidence():
    def reason(output):
        row = {"system": SYSTEM, "prompt": f"Summarise this with citations:\n{NOTES}", "output": output}
        return score_case(case_from_row(row)).off_task

    assert [reason(text) for text in (GOOD, SYSTEM, NOTES, "Revenue was $212 million.")] == [
        *(None, "echo", "copied", "uncited")
    ]


def test_the_loop_test():
    assert all(map(is_looping, ["so it goes " * 6, "x" * 40, "네" * 40, "0 " * 40]))
    assert not any(map(is_looping, [GOOD, NOTES, "| 0 " * 40, "-" * 80]))


@pytest.mark.parametrize("name", ["drug-en", "drug-ko"])
def test_the_sample_references_are_usable_and_their_prompts_are_not(name):
    for case in open_task(Path(__file__).parents[2] / "prompts" / "tasks" / f"{name}.toml").cases()[::3]:
        assert score_case(replace(case, output=case.reference, reference=None)).outcome == "usable"
        refusal = "그 정보는 자료에 없습니다." if name == "drug-ko" else "That is not in the notes."
        assert score_case(replace(case, output=refusal, reference=None)).off_task == "refusal"
        for turn in case.messages:
            assert not score_case(replace(case, output=turn["content"])).answered


def test_peoples_summaries_are_on_task(datasets):
    cases = islice(read_cases(datasets / "real" / "cochrane.jsonl"), 30)
    assert [case.id for case in cases if score_case(case).off_task] == ["row-4"]  # Its authors pasted the abstract.


def test_a_question_given_back_is_an_echo_even_if_the_evidence_bears_it_out():
    notes, question = "[N1] Late deliveries fell to 4%.", "Did late deliveries fall?"
    assert judge(question, question, notes).off_task == "echo"
    assert judge("Late deliveries did fall.", question, notes).outcome == "usable"


def test_a_bare_figure_said_again_and_again_is_a_loop():
    question = "How many people does it employ?"
    assert judge("840, 840, 840, 840", question).off_task == "repetition"
    assert judge("840", question).outcome == "usable"


def test_a_word_of_direction_makes_figures_prose():
    notes = "Revenue rose 12% to $48 million. Costs were $31 million. The fleet has 240 vans."
    assert judge("Revenue grew 12% to $48 million.", "Summarize the notes.", notes).outcome == "usable"


def test_every_fault_of_form_is_a_reason_to_be_off_task():
    assert set(FORM) <= set(OFF_TASK)
