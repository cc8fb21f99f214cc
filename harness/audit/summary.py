"""An audit in words."""

from collections.abc import Iterator, Mapping
from typing import Any


def _share(count: int, total: int) -> str:
    return f"{count:,} of {total:,} ({count / total:.1%})" if total else "nothing to try"


def planted_lines(planted: Mapping[str, Any]) -> Iterator[str]:
    if not planted["texts"]:
        yield "No answer or reference is free of faults, so there was no clean text to plant one in."
        return
    yield f"Edits were made in {planted['texts']:,} texts that the scorer passes."
    for title, key in (("Planted faults caught", "by_fault"), ("Harmless rewrites flagged", "by_rewrite")):
        yield f"\n{title}"
        for name, tally in planted[key].items():
            count = tally["made"] - tally["wrong"] if key == "by_fault" else tally["wrong"]
            yield f"  {name:<11}{_share(count, tally['made'])}"
            for example in tally["examples"][:1]:
                verb = "missed" if key == "by_fault" else "flagged"
                yield f"{'':13}{verb} in {example['id']}: {' '.join(example['text'].split())} (was {example['was']})"
    yield f"\nRandom numbers that passed: {_share(planted['random_passed'], planted['random_numbers'])}"


def label_lines(labels: Mapping[str, Any]) -> Iterator[str]:
    yield "\nAgainst the labels"
    for kind, row in labels["kinds"].items():
        parts = []
        for title, count, total, interval in (
            ("false alarms", row["false_alarms"], row["clean"], row["false_alarm_interval"]),
            ("misses", row["misses"], row["faulty"], row["miss_interval"]),
        ):
            within = f", 95% interval {interval[0]:.0%} to {interval[1]:.0%})" if interval else ""
            parts.append(
                f"{title} {_share(count, total)[:-1]}{within}" if total else f"no case that could show {title}"
            )
        kappa = "undefined" if row["kappa"] is None else f"{row['kappa']:.2f}"
        yield f"  {kind:<11}{'; '.join(parts)}; kappa {kappa}"
