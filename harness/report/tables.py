"""A comparison's figures as tables of text, which the terminal, Markdown and the page share."""

from harness.scoring.findings import FAULTS, KINDS
from harness.stats.comparison import Comparison
from harness.stats.contrasts import Tested
from harness.stats.gates import Gate
from harness.stats.pairs import Pair
from harness.stats.sections import Table
from harness.wording import MISSING, change_with_interval, count, counted, p_value, percent, with_interval


def main_tables(comparison: Comparison, *, gates: bool) -> list[Table]:
    """The tables that go before the verdict."""
    tables = [rates_table(comparison), kinds_table(comparison)]
    if len(comparison.arms) > 2:
        tables.append(arms_table(comparison))
    tables += [tests_table(pair) for pair in comparison.pairs[:1]]
    tables += [others_table(comparison), templates_table(comparison)]
    tables += [table for section in comparison.sections for table in section.tables]
    if gates:
        tables.append(gates_table(comparison))
    return [table for table in tables if table.rows and not table.page_only]


def rates_table(comparison: Comparison) -> Table:
    rows = []
    for split in comparison.candidate.tally.splits:
        for arm in comparison.arms.values():
            tally = arm.tally.splits[split]
            figures = [with_interval(tally.rate()), percent(tally.coverage), percent(tally.cited), count(tally.numbers)]
            rows.append([split, arm.name, f"{len(tally):,}", *figures])
    header = ["split", "arm", "cases", "faulty [95%]", "coverage", "cited", "numbers"]
    return Table("Answers with a grounding fault", header, rows, labels=2)


def kinds_table(comparison: Comparison) -> Table:
    """Each kind of finding that occurred, in the primary pair or the only arm."""
    title = "Answers with each kind of finding, on all cases"
    if not comparison.pairs:
        rates = {kind: comparison.candidate.tally.rate(kind) for kind in KINDS}
        rows = [[kind, with_interval(rate)] for kind, rate in rates.items() if rate and rate.count]
        return Table(title, ["kind", comparison.candidate.name], rows)
    pair = comparison.pairs[0]
    rows = [
        [kind, with_interval(test.base), with_interval(test.tuned), p_value(test.p_adjusted)]
        for kind, test in pair.kinds.items()
        if test.base.count or test.tuned.count
    ]
    return Table(
        title, ["kind", pair.base.name, pair.tuned.name, f"p ({comparison.settings.correction.title()})"], rows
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
    def row(label: str, total: int, better: int, worse: int, test: Tested) -> list[str]:
        return [
            label,
            f"{total:,}",
            f"{better:,}",
            f"{worse:,}",
            change_with_interval(test.change),
            p_value(test.p_adjusted),
        ]

    rows, note = [], ""
    if topics := pair.topics:
        rows.append(row("unseen topics", len(topics.changes), topics.improved, topics.worsened, topics))
        if topics.fold_p is not None:
            note = (
                f"Topics of a fold share an adapter, so their p is the larger of the sign-flip test's "
                f"({p_value(topics.topic_p)}) and a t test's over the {topics.folds} folds ({p_value(topics.fold_p)})."
            )
    for split, test in pair.splits.items():
        if split != "all" or len(pair.splits) > 2:
            rows.append(row(f"{split} cases", test.base.total, test.fixed, test.broken, test))
    tests: list[Tested] = [*pair.splits.values(), *filter(None, [topics])]
    if any(test.change.low * test.change.high > 0 and not (test.fell or test.rose) for test in tests):
        note = f"{note} An interval here excludes zero, but it is approximate: the exact p decides.".lstrip()
    header = ["over", "n", "fixed", "broken", "change in points [95%]", "p"]
    return Table(f"From {pair.base.name} to {pair.tuned.name}", header, rows, note=note)


def others_table(comparison: Comparison) -> Table:
    rows = [
        [pair.tuned.name, pair.base.name, verdict.name, change_with_interval(test.change), p_value(test.p_adjusted)]
        for pair, verdict in zip(comparison.pairs[1:], comparison.verdicts[1:], strict=True)
        if (test := pair.splits.get("all"))
    ]
    note = f"These p-values and verdicts are corrected for {len(comparison.pairs)} pairs; the intervals are not."
    return Table("The other arms", ["arm", "against", "verdict", "change, all cases [95%]", "p"], rows, 3, note)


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
    title = f"Gates for {name}: {'passed' if comparison.passed else 'FAILED'}"
    return Table(title, ["gate", "result", "limit", "measured [95%]"], rows, 2, note if unshown else "")


def _status(gate: Gate) -> str:
    if gate.rate is None:
        return f"{MISSING} no such cases"
    return "FAIL" if not gate.passed else "pass" if gate.shown else "pass*"
