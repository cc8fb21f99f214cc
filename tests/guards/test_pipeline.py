import json
from dataclasses import replace

import numpy as np
import pytest

from harness.backends import installed, select
from harness.backends.handle import ModelHandle
from harness.data.rows.shapes import case_from_row, case_to_row
from harness.data.score import score_case
from harness.errors import HarnessError
from harness.generation.local import LocalGenerator
from harness.generation.settings import GenerateSettings
from harness.guards.contrastive import contrast, disturb
from harness.guards.phrases import PHRASES
from harness.guards.pipeline import answer_cases
from harness.guards.settings import GuardSettings
from harness.settings import validate
from tests.guards.scripted import answer

MARK, KOREAN_MARK = PHRASES["en"].withheld, PHRASES["ko"].withheld
S0 = "Revenue grew 9% in 2023."
S1 = "Revenue was USD 3.8 billion. Net debt was USD 220 million."
INVENTED = "Revenue was USD 5.6 billion. Net debt was USD 220 million."


def test_routing_by_condition_sends_only_s0_to_the_base_model(tiny_base):
    routed = [answer(tiny_base, text, "Tuned.", base_wishes=["Base."], route="condition") for text in (S0, S1)]
    assert [(case.output, case.trace.answered_by) for case in routed] == [("Base.", "base"), ("Tuned.", "adapter")]
    assert routed[0].trace.original_output == "Tuned."


@pytest.mark.parametrize(("tuned", "expected"), [(INVENTED, "Base."), (S1, S1)])
def test_the_fallback_is_taken_only_after_a_fault(tiny_base, tuned, expected):
    assert answer(tiny_base, S1, tuned, base_wishes=["Base."], route="fallback").output == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (INVENTED, f"{MARK} Net debt was USD 220 million."),
        (
            "- Cash was $1 million.\n- Tax was $2 million.\n- Net debt was $220 million.",
            f"- {MARK}\n- Net debt was $220 million.",
        ),
        (
            "매출은 35조 원이다. 순부채는 2억 2,000만 달러이다.",
            f"{KOREAN_MARK} 순부채는 2억 2,000만 달러이다.",
        ),
    ],
)
def test_a_faulty_sentence_is_withheld_and_kept_in_the_row(tiny_base, text, expected):
    case = case_from_row(case_to_row(answer(tiny_base, S1, text, verify="withhold")))
    assert (case.output, case.trace.original_output) == (expected, text)
    assert not score_case(case).findings
    assert not any(
        statement.foreign for statement in score_case(case).statements if statement.text in (MARK, KOREAN_MARK)
    )


@pytest.mark.parametrize(
    ("spare", "opening"),
    [
        ("Debt was USD 220 million. Revenue came to $3.8 billion.", "Revenue came to $3.8 billion."),
        ("Revenue came to $9 billion. Debt was USD 220 million.", MARK),
    ],
)
def test_the_hybrid_takes_only_a_verified_sentence_on_the_same_subject(tiny_base, spare, opening):
    case = answer(tiny_base, S1, INVENTED, base_wishes=[spare], verify="hybrid")
    assert case.output == f"{opening} Net debt was USD 220 million."


def test_confidence_is_that_of_a_number_s_weakest_token_and_follows_the_delivered_text(tiny_base):
    wishes = [INVENTED, INVENTED.replace("220", "290")]
    numbers = answer(tiny_base, S1, *wishes, confidence=True).trace.number_confidence
    assert [(n.text, n.flagged) for n in numbers] == [("USD 5.6 billion", False), ("USD 220 million", True)]
    assert numbers[1].probability == pytest.approx(1 / (1 + np.exp(-1)), abs=1e-3)
    case = answer(tiny_base, S1, *wishes, confidence=True, verify="withhold")
    assert [case.output[n.start : n.end] for n in case.trace.number_confidence] == ["USD 220 million"]


def test_contrast_reorders_plausible_tokens_only():
    plain, disturbed = np.array([5, 4.5, 0, 1], np.float32), np.array([9, 4, -50, 0], np.float32)
    assert list(np.argsort(-contrast([plain, disturbed], 0.5, 0.1))) == [1, 0, 3, 2]
    assert contrast([plain, disturbed], 0.5, 1).argmax() == 0


def test_the_disturbance_is_in_the_language_of_the_request():
    case = case_from_row({"system": "Be exact.", "prompt": "요약하세요."})
    assert disturb(case, "").messages[1]["content"].startswith("자료에")
    assert disturb(case, "Guess.").messages == (case.messages[0], {"role": "user", "content": "Guess.\n\n요약하세요."})


def test_a_setting_of_a_guard_that_is_off_is_refused():
    with pytest.raises(HarnessError, match="add contrastive = true"):
        validate(GuardSettings, {"alpha": 0.3})


@pytest.mark.parametrize("backend", [name for name in ("mlx", "torch") if installed(name)])
def test_guards_combine_on_a_real_model_with_or_without_drafts_and_rewinding(backend, tiny_model, tmp_path, depot_rows):
    cases = [replace(case_from_row(row), output=None) for row in depot_rows[:3]]
    guards = GuardSettings(grounded=True, contrastive=True, confidence=True)
    with ModelHandle(str(tiny_model), select(backend), tmp_path) as base:

        def speak(guards, **settings):
            generator = LocalGenerator("test", base, GenerateSettings(max_tokens=48, **settings), cached=False)
            return answer_cases(generator, cases, "Be brief.", guards)

        assert any(score_case(case).faulty for case in speak(GuardSettings(contrastive=True)))
        guarded = speak(guards)
        assert not any(score_case(case).faulty for case in guarded)
        assert [case.messages for case in guarded] == [case.messages for case in cases]
        texts = [case.output for case in guarded]
        assert [case.output for case in speak(guards, drafts=False)] == texts
        base.model.sliceable = False
        assert [case.output for case in speak(guards)] == texts


@pytest.mark.parametrize("guards", [{}, {"confidence": True}])
def test_reasoning_is_never_the_answer(tiny_base, guards):
    case = answer(tiny_base, S1, f"<think>Maybe 7 billion.</think>\n{S1}", **guards)
    assert (case.output, case.reasoning, case.trace.original_output) == (S1, "Maybe 7 billion.", None)
    numbers = case.trace.number_confidence or ()
    assert [case.output[n.start : n.end] for n in numbers] == ["USD 3.8 billion", "USD 220 million"] * len(guards)


def test_a_trace_is_stored_under_its_own_keys_and_a_user_s_column_of_such_a_name_is_left_alone(tiny_base):
    case = answer(tiny_base, S1, INVENTED, confidence=True, verify="withhold")
    row = json.loads(json.dumps(case_to_row(case)))
    assert (row["original_output"], row["number_confidence"][0]["text"]) == (INVENTED, "USD 220 million")
    assert case_from_row(row) == case
    own = {"withdrawn": 12, "answered_by": "Ann"}
    assert case_from_row({"prompt": "Count.", **own}).extra == own
