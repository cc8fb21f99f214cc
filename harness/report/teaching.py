"""The section on how each taught or swept arm was chosen."""

from pathlib import Path

from harness.scoring import OUTCOMES
from harness.stats.comparison import Comparison
from harness.stats.sections import Section, Table
from harness.wording import percent

TAUGHT = (
    "The scorer both taught and judged {}, which may have learned faults that it misses. Read some answers with "
    "`harness audit --review 15`."
)


def teaching_section(comparison: Comparison) -> Section | None:
    selections = {
        name: [training for training in arm.record.trainings if training.selection]
        for name, arm in comparison.arms.items()
    }
    rows, teachers, rounds = [], {}, {}
    for name, trainings in selections.items():
        for training in trainings:
            assert training.selection
            label = name if len(trainings) == 1 else Path(training.adapter).name
            if teacher := training.selection["teacher"]:
                teachers[name] = teacher
            if judged := [each for each in training.selection["checkpoints"] if each["cases"]]:
                rounds[label] = judged
            rows += [
                [
                    label,
                    each["name"] + " (chosen)" * each["chosen"],
                    f"{each['step']:,}",
                    f"{each['cases']:,}",
                    *(percent(each["outcomes"][outcome]) for outcome in OUTCOMES),
                    percent(each["coverage"]),
                ]
                for each in judged
            ]
    if not (rows or teachers):
        return None
    note = "Validation topics are neither trained on nor unseen. Only the chosen checkpoint answered the unseen ones."
    note += "".join(f" The targets of {name} came from {teacher}." for name, teacher in teachers.items())
    header = ["arm", "checkpoint", "step", "cases", *OUTCOMES, "coverage"]
    return Section(
        "teaching",
        "Teaching",
        [Table("Checkpoints on validation topics", header, rows, labels=2, note=note)] if rows else [],
        {name: [training.selection for training in own] for name, own in selections.items() if own},
        template=Path(__file__).parent / "templates" / "teaching.html",
        view=rounds,
        headline=TAUGHT.format(", ".join(teachers)) if teachers else "",
    )
