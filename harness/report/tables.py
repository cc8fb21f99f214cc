"""A comparison's figures as tables of text, which the terminal, Markdown and the page share."""

from collections.abc import Mapping

from harness.intervals import Estimate
from harness.scoring import FAULTS, KINDS, OFF_TASK, OUTCOMES
from harness.stats.comparison import Comparison
from harness.stats.contrasts import CaseContrast, Tested, TopicContrast
from harness.stats.corrections import FEWEST_LABELS
from harness.stats.gates import Gate
from harness.stats.pairs import Pair
from harness.stats.sections import Table
from harness.stats.tally import Length
from harness.wording import MISSING, change_with_interval, count, counted, p_value, percent, with_interval

GLOSSARY = {
    "coverage": "the share of the reference's figures (or else the evidence's) that an answer states",
    "cited": "sentences with a right citation",
    "copied": "words taken from the evidence, three or more in a row",
    "S0": "the evidence holds no absolute quantity",
    "S1": "the evidence holds an absolute quantity",
}
TERMS = {
    "usable": "does the task, with no grounding fault",
    "faulty": "has a number, date, name or citation that the evidence does not support",
    "off-task": "has no such fault, but is empty, loops, copies, refuses or the like",
    "coverage": GLOSSARY["coverage"],
    "L1": "an invented amount of money",
    "L2": "another invented quantity",
    "L3": "an invented percentage or trend",
    "S0": GLOSSARY["S0"],
}
"""What a verdict's words mean."""
GATE_TERMS = " ".join(f"{term}: {TERMS[term]}." for term in ("L1", "L2", "L3", "S0"))


def main_tables(comparison: Comparison, *, gates: bool) -> list[Table]:
    """The tables that go before the verdict."""
    if not comparison.paired:
        own = [table for section in comparison.sections for table in section.tables]
        return [*own, gates_table(comparison)] if gates else own
    tables = [rates_table(comparison), content_table(comparison), kinds_table(comparison), reasons_table(comparison)]
    if len(comparison.arms) > 2:
        tables.append(arms_table(comparison))
    tables += [tests_table(pair) for pair in comparison.pairs[:1]]
    tables += [others_table(comparison), labels_table(comparison), templates_table(comparison)]
    tables += [table for section in comparison.sections for table in section.tables]
    if gates:
        tables.append(gates_table(comparison))
    return [table for table in tables if table.rows and not table.page_only]


def rates_table(comparison: Comparison) -> Table:
    rows = []
    for split in comparison.candidate.tally.splits:
        for arm in comparison.arms.values():
            tally = arm.tally.splits[split]
            rows.append([split, arm.name, f"{len(tally):,}", *(with_interval(tally.rate(each)) for each in OUTCOMES)])
    header = ["split", "arm", "cases", *(f"{outcome} [95%]" for outcome in OUTCOMES)]
    note = "Faulty: has a grounding fault. Off-task: has none, but does not do the task. Usable: the rest."
    return Table("Outcomes", header, rows, labels=2, note=note)


def content_table(comparison: Comparison) -> Table:
    """How much each arm says, and how much of that it copies, beside the references."""
    rows = []
    for split, own in comparison.candidate.tally.splits.items():
        for arm in comparison.arms.values():
            tally = arm.tally.splits[split]
            figures = [percent(tally.coverage), percent(tally.cited), count(tally.numbers)]
            rows.append([split, arm.name, *figures, *_length(tally.length)])
        if wanted := own.reference_length:
            rows.append([split, "(references)", MISSING, MISSING, MISSING, *_length(wanted)])
    note = " ".join(f"{term.capitalize()}: {GLOSSARY[term]}." for term in ("coverage", "cited", "copied"))
    return Table(
        "What the answers say", ["split", "arm", "coverage", "cited", "numbers", "words", "copied"], rows, 2, note
    )


def _length(length: Length | None) -> list[str]:
    return [f"{length.words:,.0f}", percent(length.copied)] if length else [MISSING, MISSING]


def reasons_table(comparison: Comparison) -> Table:
    reasons = [arm.tally.reasons for arm in comparison.arms.values()]
    rows = [
        [reason.description, *(percent(own.get(name, 0)) for own in reasons)]
        for name, reason in OFF_TASK.items()
        if any(name in own for own in reasons)
    ]
    both = any(arm.tally.share("idle") > arm.tally.share("off-task") for arm in comparison.arms.values())
    note = "An echo, a copy or the like that also has a fault is listed here, and counts as faulty under Outcomes."
    return Table("Why answers are off-task, on all cases", ["answers that", *comparison.arms], rows, note=note * both)


def labels_table(comparison: Comparison) -> Table:
    """The scorer's rates beside the corrected ones."""
    labels, alone, rows = comparison.labels, comparison.uncorrected, []
    for name, arm in comparison.arms.items():
        if labels and alone and labels.applied:
            shares = [
                percent(t.share(each)) for each in ("usable", "faulty") for t in (alone.arms[name].tally, arm.tally)
            ]
            estimate = labels.estimates[name][0] if name in labels.estimates else None
            rows.append([name, f"{labels.arms[name]:,}", *shares, with_interval(estimate)])
    header = ["arm", "labels", "usable: scorer", "with labels", "faulty: scorer", "with labels", "estimated [95%]"]
    note = (
        "The last column corrects the fault rate of all answers by the scorer's errors on a random sample. It takes "
        f"{FEWEST_LABELS} labels for an arm, from `harness audit --review N --random`."
    )
    return Table("The scorer and the labels, on all cases", header, rows, note=note)


def kinds_table(comparison: Comparison) -> Table:
    """Each kind of finding that occurred, in the primary pair or the only arm."""
    title = "Answers with each kind of finding, on all cases"
    if not comparison.pairs:
        rates = {kind: comparison.candidate.tally.rate(kind) for kind in KINDS}
        rows = [[kind, KINDS[kind].label, with_interval(rate)] for kind, rate in rates.items() if rate and rate.count]
        return Table(title, ["kind", "meaning", comparison.candidate.name], rows, 2)
    pair = comparison.pairs[0]
    rows = [
        [kind, KINDS[kind].label, with_interval(test.base), with_interval(test.tuned), p_value(test.p_adjusted)]
        for kind, test in pair.kinds.items()
        if test.base.count or test.tuned.count
    ]
    return Table(
        title,
        ["kind", "meaning", pair.base.name, pair.tuned.name, f"p ({comparison.settings.correction.title()})"],
        rows,
        2,
    )


def arms_table(comparison: Comparison) -> Table:
    rows = [
        [
            arm.name,
            *(percent(rate.value) for kind in FAULTS if (rate := arm.tally.rate(kind))),
            percent(arm.tally.coverage),
        ]
        for arm in comparison.arms.values()
        if arm.tally
    ]
    return Table("Every arm's faults, on all cases", ["arm", *FAULTS, "coverage"], rows)


def tests_table(pair: Pair) -> Table:
    """The tests of usable answers, which a win goes by, and those of faulty ones where they differ."""
    rows = _tests("usable", pair.unusable_topics, pair.unusable, -1)
    faulty = _tests("faulty", pair.topics, pair.splits, 1)
    if any(arm.tally.share("off-task") for arm in (pair.base, pair.tuned)):
        rows += faulty
    if (answered := pair.answered.get("all")) and answered.base.total < pair.splits["all"].base.total:
        rows.append(["faulty", f"cases that {pair.base.name} answered", *_case_test(answered, 1)])
    notes = []
    if (topics := pair.unusable_topics) and topics.fold_p is not None:
        notes.append(
            f"Topics of a fold share an adapter, so their p is the larger of the sign-flip test's "
            f"({p_value(topics.topic_p)}) and a t test's over the {topics.folds} folds ({p_value(topics.fold_p)})."
        )
    if any(test.p > test.mcnemar_p for test in pair.unusable.values()):
        notes.append("The tests over cases allow for a topic's cases changing together.")
    header = ["answers", "over", "n", "fixed", "broken", "change in points [95%]", "p"]
    return Table(f"From {pair.base.name} to {pair.tuned.name}", header, rows, 2, " ".join(notes))


def _tests(title: str, topics: TopicContrast | None, splits: Mapping[str, CaseContrast], sign: int) -> list[list[str]]:
    rows = [
        [title, f"{split} cases", *_case_test(test, sign)]
        for split, test in splits.items()
        if split != "all" or len(splits) > 2
    ]
    if topics:
        counts = len(topics.changes), topics.improved, topics.worsened
        rows.insert(0, [title, "unseen topics", *map(count, counts), *_test(topics, sign)])
    return rows


def _case_test(test: CaseContrast, sign: int) -> list[str]:
    return [*map(count, (test.base.total, test.fixed, test.broken)), *_test(test, sign)]


def _test(test: Tested, sign: int) -> list[str]:
    """The change and its p. With the sign -1, a fall in unusable answers reads as a rise in usable ones."""
    low, high = sorted((sign * test.change.low, sign * test.change.high))
    return [change_with_interval(Estimate(sign * test.change.value, low, high)), p_value(test.p_adjusted)]


def others_table(comparison: Comparison) -> Table:
    rows = [
        [pair.tuned.name, pair.base.name, verdict.name, *_test(test, -1)]
        for pair, verdict in zip(comparison.pairs[1:], comparison.verdicts[1:], strict=True)
        if (test := pair.unusable.get("all"))
    ]
    note = f"These p-values and verdicts are corrected for {len(comparison.pairs)} pairs."
    return Table("The other arms", ["arm", "against", "verdict", "usable, all cases [95%]", "p"], rows, 3, note)


def templates_table(comparison: Comparison) -> Table:
    rows = [
        [
            arm.name,
            template.text,
            percent(template.share),
            MISSING if template.rows is None else f"{len(template.rows):,}",
        ]
        for arm in comparison.arms.values()
        for template in arm.templates[:5]
    ]
    return Table("Recurring unsupported templates", ["arm", "template", "answers", "training rows"], rows, labels=2)


def gates_table(comparison: Comparison) -> Table:
    name = comparison.candidate.name
    gates = comparison.gates[name]
    rows = [
        [gate.label, _status(gate), f"{'<' if gate.strict else '≤'} {percent(gate.limit)}", with_interval(gate.rate)]
        for gate in gates
    ]
    unshown = [gate for gate in gates if gate.rate and gate.passed and not gate.shown]
    needs = "; ".join(
        f"{g.label} would take about {counted(g.cases_needed, 'case')}" for g in unshown if g.cases_needed
    )
    note = "* The sample is too small to show that this limit is met" + (f": {needs}." if needs else ".")
    if comparison.verdict == "worse":
        rows.append(["no worse than the base", "FAIL", MISSING, MISSING])
    title = f"Gates for {name}: {'passed' if comparison.passed else 'FAILED'}"
    header = ["gate", "result", "limit", "measured [95%]"]
    return Table(title, header, rows, 2, f"{GATE_TERMS} {note}" if unshown else GATE_TERMS)


def _status(gate: Gate) -> str:
    if gate.rate is None:
        return f"{MISSING} no such cases"
    return "FAIL" if not gate.passed else "pass" if gate.shown else "pass*"
