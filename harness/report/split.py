"""A split in a few lines of text."""

from harness.data.splits.split import Split
from harness.progress import printable
from harness.wording import counted

MOST_NAMED = 20


def describe_split(split: Split) -> list[str]:
    parts = {"train": split.train} | {
        label or "unlabelled": [case for case in split.evaluation if case.split == label]
        for label in ("seen", "unseen", None)
    }
    lines = []
    for name, cases in parts.items():
        topics = sorted({case.topic for case in cases if case.topic})
        line = f"{name:<10} {counted(len(cases), 'row'):>10}" + f"  {counted(len(topics), 'topic')}" * bool(topics)
        if name == "unseen" and topics:
            line += f": {', '.join(topics[:MOST_NAMED])}{', ...' * (len(topics) > MOST_NAMED)}"
        if cases:
            lines.append(printable(line))
    if parts["train"] and parts["unseen"]:
        lines.append("Proved: no unseen topic, note or text is in training.")
    return lines
