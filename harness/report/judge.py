"""The section on the second judge: its rate in each arm, its agreement with the scorer, and how good a judge it is."""

from typing import Any

from harness.audit.judge import CLEAN, Judgement, Ruling, answer_hash, stored_judgement
from harness.audit.labels import agreement
from harness.intervals import Rate, rate_of
from harness.stats.comparison import Comparison
from harness.stats.sections import Section, Table
from harness.wording import MISSING, fraction, with_interval

CAUGHT, FALSE_ALARMS = 0.8, 0.2
"""A judge that catches fewer of the planted faults, or passes fewer clean sentences, is called weak."""


def judge_section(comparison: Comparison, judgement: Judgement | None = None) -> Section | None:
    """From the judgement that is given, or else the run's own. It needs no server."""
    if not (judgement := judgement or (stored_judgement(comparison.run.folder) if comparison.run else None)):
        return None
    planted, quality = _planted(judgement)
    rows, arms, notes = [], {}, {}
    for name, arm in comparison.arms.items():
        answers = {(one.case.id, answer_hash(one.case)): one for one in (own.answers[0] for own in arm.tally.results)}
        sample = judgement.arms.get(name, [])
        if not sample or any((reading.id, reading.answer) not in answers for reading in sample):
            continue  # The arm has answered anew, and what is left of the sample would not be a random one.
        ruled = [(own.flagged, answers[own.id, own.answer].score) for own in sample if own.flagged is not None]
        rate = rate_of(flagged for flagged, _ in ruled)
        agreed = agreement(({"any": flagged}, score) for flagged, score in ruled) or {}
        alone, kappa = [agreed.get(key, 0) for key in ("misses", "false_alarms")], agreed.get("kappa")
        same = rate_of(flagged == score.faulty for flagged, score in ruled)
        figures = [with_interval(rate), with_interval(same), MISSING if kappa is None else f"{kappa:.2f}"]
        rows.append([name, f"{len(ruled)}/{len(sample)}", *figures, *map(str, alone)])
        arms[name] = {"judge": judgement.judge, "sampled": len(sample), "unsupported": rate and rate.to_json()}
        arms[name] |= {"agreement": same and same.to_json(), "kappa": kappa, **quality}
        arms[name] |= {"judge_alone": alone[0], "scorer_alone": alone[1]}
        for own in sample:
            if lines := [f"The second judge finds no support for: {r.sentence}" for r in own.rulings if r.unsupported]:
                notes[name, own.id] = lines
    if not rows:
        return None
    header = ["arm", "answers read", "unsupported", "agrees with the scorer", "kappa", "judge alone", "scorer alone"]
    note = (
        f"Read by {judgement.judge}; no part of the verdict. Unsupported: answers with a sentence that it finds no "
        "support for. An answer that claims nothing, or has a sentence that it gave no ruling on, is not read."
    )
    return Section(
        "judge", "Second judge", [Table("The second judge", header, rows, note=note), planted], arms, notes=notes
    )


def _planted(judgement: Judgement) -> tuple[Table, dict[str, Any]]:
    """A reply that is no ruling counts against the judge."""

    def right(rulings: list[Ruling], truth: bool) -> Rate | None:
        return rate_of(ruling.unsupported is truth for ruling in rulings)

    faults = {kind: rulings for kind, rulings in sorted(judgement.planted.items()) if kind != CLEAN}
    caught = right([ruling for rulings in faults.values() for ruling in rulings], True)
    passed = right(judgement.planted.get(CLEAN, []), False)
    rates = {f"{kind} caught": right(rulings, True) for kind, rulings in faults.items()}
    rates |= {"all faults caught": caught, "clean sentences passed": passed}
    rows = [[name, fraction(rate), with_interval(rate)] for name, rate in rates.items() if rate]
    weak = caught and passed and (caught.value < CAUGHT or passed.value < 1 - FALSE_ALARMS)
    if weak is None:
        note = "No text was clean enough to plant a fault in, so nothing shows that this judge can be trusted."
    elif weak:
        note = "This judge is weak: it misses planted faults, or fails clean sentences. Do not rely on its rates."
    else:
        note = "Planted faults are plainer than a model's own, so these rates are the best to expect of the judge."
    quality = {"caught": caught and caught.to_json(), "passed": passed and passed.to_json(), "weak": weak}
    return Table("The second judge on planted faults", ["sentences", "count", "share"], rows, note=note), quality
