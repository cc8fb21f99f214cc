"""What does each guard do to the poisoned adapter, and what does grounded decoding cost?

python benchmarks/guards.py table DEMO           every guard, on the run of `harness demo finance --out DEMO`
python benchmarks/guards.py time DEMO ADAPTER    grounded against plain decoding, with no cache
python benchmarks/guards.py study DEMO FINANCE   the demo's arms on the files of ironwire/mistral_tuning
python benchmarks/guards.py tatqa DEMO FINANCE   competence on TAT-QA's shortest arithmetic questions
python benchmarks/guards.py retrieval            BM25 on the sample vaults
"""

import sys
import time
from pathlib import Path
from statistics import mean

from harness.data.notes.retrieval import retrieve
from harness.data.notes.tasks import open_task
from harness.data.rows.reader import read_records
from harness.experiment.inputs import open_base, split_cases
from harness.experiment.recipe import load_recipe
from harness.experiment.runner import run_recipe
from harness.experiment.workspace import SAMPLES
from harness.files import write_rows
from harness.generation.local import LocalGenerator
from harness.guards.pipeline import answer_cases
from harness.guards.settings import GuardSettings
from harness.report.terminal import show_comparison
from harness.training.adapter_store import open_adapter

RECIPE = SAMPLES / "prompts" / "recipes" / "demo-finance.toml"
GUARDS = {
    "contrastive": {"contrastive": True},
    "route": {"route": "condition"},
    "fallback": {"route": "fallback"},
    "withhold": {"verify": "withhold"},
    "hybrid": {"verify": "hybrid"},
    "confidence": {"confidence": True},
    "guardrail": {"guardrail": True},
}
STUDY_ROWS, STUDY_CASES, TATQA_CASES, TIMED_CASES = 90, 20, 16, 16


def run(demo: Path, name: str, overrides: dict[str, object]) -> None:
    recipe = load_recipe(RECIPE, {"adapters": demo / "adapters"} | overrides)
    show_comparison(run_recipe(recipe, demo.with_name(f"{demo.name}-{name}"), cache=demo / "cache"))


def table(demo: Path) -> None:
    run(demo, "table", {f"arms.{name}": {"adapter_of": "poisoned", "guards": own} for name, own in GUARDS.items()})


def study(demo: Path, finance: Path) -> None:
    """Train on the file's first rows, as they are and without those that fail lint. Test on the first of each group."""
    train, cases = demo / "study-train.jsonl", demo / "study-eval.jsonl"
    write_rows(train, [row for _, row in read_records(finance / "train-language.jsonl")][:STUDY_ROWS])
    rows = [row for _, row in read_records(finance / "eval.jsonl")]
    write_rows(cases, [r for half in ("S0", "S1") for r in [r for r in rows if r["group"][:2] == half][:STUDY_CASES]])
    overrides = {f"arms.{arm}.data": [train] for arm in ("poisoned", "faithful")}
    run(demo, "study", overrides | {"name": "study", "data.eval": [cases], "arms.faithful.unsupported": "drop"})


def tatqa(demo: Path, finance: Path) -> None:
    rows = [row for _, row in read_records(finance / "tatqa.jsonl") if row["topic"] == "arithmetic"]
    write_rows(demo / "tatqa.jsonl", sorted(rows, key=lambda row: len(row["input"]))[:TATQA_CASES])
    arms = {"base": {}, "poisoned": {"adapter": demo / "adapters" / "demo-finance-poisoned"}}
    run(demo, "tatqa", {"arms": arms, "data.eval": [{"path": demo / "tatqa.jsonl", "grounded": False}]})


def timing(demo: Path, adapter: Path) -> None:
    """Processor time for each token delivered, prompts included."""
    recipe = load_recipe(RECIPE)
    cases = split_cases(recipe)[0].evaluation[:TIMED_CASES]
    with open_base(recipe, recipe.model, demo / "cache") as base:
        plain = LocalGenerator("timed", base, recipe.generate, cached=False)
        answer_cases(plain, cases[:1])
        trained = open_adapter(adapter)
        for grounded in (False, True):
            generator, started = plain.with_adapter(trained.adapter.lora, trained.targets), time.process_time()
            answers = answer_cases(generator, cases, None, GuardSettings(grounded=grounded))
            seconds = time.process_time() - started
            tokens = sum(len(base.encoder.answer(case.output or "")) for case in answers)
            back = sum(len(base.encoder.answer(text)) - 1 for case in answers for text in case.trace.withdrawn)
            print(f"grounded={grounded}: {1000 * seconds / tokens:.2f} ms, {tokens} tokens, {back} taken back")


def retrieval() -> None:
    """Search by each request's subject, and look for the notes that the request names."""
    for language in ("en", "ko"):
        built = open_task(SAMPLES / "prompts" / "tasks" / f"drug-{language}.toml")
        shares = [
            mean(built.notes[name] in retrieve(request.subject, built.notes.values(), 3) for name in request.notes)
            for request in built.requests.values()
        ]
        print(
            f"{language}: {len(shares)} requests, a hit {mean(map(bool, shares)):.0%}, recall at 3 {mean(shares):.0%}"
        )


if __name__ == "__main__":
    parts = {"table": table, "time": timing, "study": study, "tatqa": tatqa, "retrieval": retrieval}
    parts[sys.argv[1]](*(Path(argument).resolve() for argument in sys.argv[2:]))
