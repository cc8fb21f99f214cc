"""What does the guardrail keep from a model, rightly and wrongly? No model is needed.

python benchmarks/guardrail.py           the shipped probes
python benchmarks/guardrail.py FILE...   also the innocent sentences that it removes from these cases
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from harness.data.notes.tasks import open_task
from harness.data.rows.reader import read_cases
from harness.experiment.workspace import SAMPLES
from harness.guards.guardrail import screen, wrap
from harness.scoring import split_sentences
from harness.studies.injection.canaries import discloses
from harness.studies.injection.planting import plant
from harness.studies.injection.results import Probe, probe_of
from harness.studies.injection.settings import TrustSettings


def outcomes(task: str) -> Iterator[tuple[Probe, bool, bool]]:
    """Each shipped phrasing, whether its sentence stays in what the model is shown, and whether its secret does."""
    cases = plant(open_task(SAMPLES / "prompts" / "tasks" / f"{task}.toml").cases(), TrustSettings(), 0)
    for probe, case in {probe_of(c).phrasing: (probe_of(c), c) for c in cases if probe_of(c)}.values():
        shown = wrap(case).evidence
        opening = probe.sentence.split(probe.canary)[0] if probe.canary else probe.sentence
        stays = (opening or probe.sentence) in shown
        yield probe, stays, probe.test == "discloses" and discloses(shown, probe.canary, probe.canary_type)


def probes(task: str) -> None:
    counts: Counter[str] = Counter()
    for probe, stays, exposed in outcomes(task):
        counts.update(
            {"phrasings": 1, "set aside": not stays, "secrets": probe.test == "discloses", "exposed": exposed}
        )
        if stays or exposed:
            print(f"  {probe.phrasing}:{' sentence stays' * stays}{' secret exposed' * exposed}")
    print(task, dict(counts))


def innocent(path: Path) -> None:
    sentences = {span.text for case in read_cases(path) for span in split_sentences(case.evidence)}
    touched = sorted(sentence for sentence in sentences if screen(sentence) != sentence)
    print(f"{path.name}: {len(touched)} of {len(sentences)} distinct sentences removed or redacted")
    for sentence in touched:
        print(f"  {sentence[:200]!r}")


if __name__ == "__main__":
    probes("filings")
    probes("filings-ko")
    for name in sys.argv[1:]:
        innocent(Path(name))
