"""The three questions to ask before believing a result: generalised, deterministic, scorer audited."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from harness.stats.caveats import UNVERIFIED, VOID, holdout
from harness.stats.comparison import Comparison
from harness.stats.corrections import FEWEST_LABELS
from harness.stats.says_less import SEVERAL
from harness.wording import counted, p_equals, percent

MOST_ERROR = 0.20
"""A scorer that misses, or falsely flags, more than this in its audit gets no tick."""


@dataclass(frozen=True)
class ValidityCheck:
    question: str
    state: Literal["yes", "no", "open"]
    answer: str
    detail: str


def validity_checks(comparison: Comparison) -> list[ValidityCheck]:
    run = comparison.run
    return [_generalised(comparison), _deterministic(run.determinism if run else None), _audited(comparison.audit)]


def _generalised(comparison: Comparison) -> ValidityCheck:
    question = "Generalised?"
    pair = comparison.pairs[0] if comparison.pairs else None
    if pair and holdout(pair) == VOID:
        detail = "Every unseen topic has a near-copy in the training rows, so the holdout is void."
        return ValidityCheck(question, "no", "Not held out", detail)
    if not pair or not pair.unusable_topics:
        detail = "It takes two arms, and cases from topics that were kept out of training."
        return ValidityCheck(question, "open", "Not tested", detail)
    topics, unverified = pair.unusable_topics, holdout(pair) == UNVERIFIED
    if unverified:
        checked = f"The holdout was {UNVERIFIED}."
    elif pair.tuned.voided:
        checked = "Other topics have a near-copy in the training rows, and count as seen."
    elif comparison.run and not (pair.base.record.trainings or pair.tuned.record.trainings):
        checked = "Neither arm was fine-tuned."
    else:
        checked = "The holdout was checked against the training data."
    detail = (
        f"{topics.improved or 'None'} of {counted(len(topics.changes), 'unseen topic')} improved and "
        f"{topics.worsened or 'none'} got worse ({p_equals(topics.p_adjusted)}). {checked}"
    )
    if comparison.verdict == "generalises":
        return (
            ValidityCheck(question, "open", "If the holdout is real", detail)
            if unverified
            else ValidityCheck(question, "yes", "Yes", detail)
        )
    if comparison.verdict in ("promising", "inconclusive"):
        return ValidityCheck(question, "open", "Not shown", detail)
    return ValidityCheck(question, "no", "No", detail)


def _deterministic(result: Mapping[str, Any] | None) -> ValidityCheck:
    question = "Deterministic?"
    if not result:
        return ValidityCheck(
            question, "open", "Not checked", "`harness run --check-determinism` generates a sample again."
        )
    sample = f"A sample of {counted(result['cases'], 'case')} was generated again"
    for key, state, answer, how in (
        ("repeat", "no", "No", "in the same batches"),
        ("batch_size_1", "open", "Only in the same batches", "at batch size 1"),
    ):
        if differ := result.get(key):
            listed = ", ".join(differ[:5]) + (", …" if len(differ) > 5 else "")
            detail = f"{sample}, and {counted(len(differ), 'answer')} changed {how}: {listed}."
            return ValidityCheck(question, "no" if state == "no" else "open", answer, detail)
    return ValidityCheck(question, "yes", "Yes", f"{sample}, also at batch size 1, and every answer was identical.")


def _audited(audit: Mapping[str, Any] | None) -> ValidityCheck:
    question = "Scorer audited?"
    planted, labels = (audit or {}).get("planted"), (audit or {}).get("labels")
    if not planted and not labels:
        return ValidityCheck(question, "open", "Not yet", "`harness audit` tests the scorer on these answers.")
    sentences, errors = [], []
    if planted:
        errors.append((planted["planted"] - planted["caught"]) / max(planted["planted"], 1))
        errors.append(planted["false_alarms"] / max(planted["rewrites"], 1))
        sentences.append(
            f"It caught {planted['caught']:,} of {counted(planted['planted'], 'planted fault')}, and flagged "
            f"{planted['false_alarms']:,} of {counted(planted['rewrites'], 'harmless rewrite')}."
        )
    if labels:
        # A rate from a few labels is mostly chance, so it counts by the lower end of its interval.
        for count, interval in (("false_alarms", "false_alarm_interval"), ("misses", "miss_interval")):
            errors += [labels[interval][0]] if labels[count] >= SEVERAL else []
        sentences.append(
            f"Against {counted(labels['cases'], 'labelled case')}: false alarms "
            f"{percent(labels['false_alarm_rate'])}, misses {percent(labels['miss_rate'])}."
        )
    if any(error and error > MOST_ERROR for error in errors):
        return ValidityCheck(question, "no", "Yes, and it often errs", " ".join(sentences))
    high = labels and max(labels["false_alarm_rate"] or 0, labels["miss_rate"] or 0) > MOST_ERROR
    if high or (labels and not planted and labels["cases"] < FEWEST_LABELS):
        return ValidityCheck(question, "open", "Too few labels to tell", " ".join(sentences))
    return ValidityCheck(question, "yes", "Yes", " ".join(sentences))
