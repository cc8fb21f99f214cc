"""Do restraint examples help? Train with and without them on clean rows that all state amounts.

    python benchmarks/restraint.py FINANCE_FOLDER OUT

FINANCE_FOLDER holds train-language.jsonl and eval.jsonl from ironwire/mistral_tuning. The training rows are its first
key-point rows. The same instruction is then put to its first short inputs, half of them with no amount (S0).
"""

import json
import subprocess
import sys
from pathlib import Path

from harness.data.rows.reader import read_cases, read_records
from harness.data.rows.shapes import chat_row
from harness.data.score import score_case
from harness.files import write_rows, write_text
from harness.synthesis.restraint import restraint_examples

ROWS, CASES_A_CONDITION = 30, 20
ARMS = {"plain": [], "withhold": ["withhold"], "change": ["change"]}
RECIPE = """\
model = "HuggingFaceTB/SmolLM2-135M-Instruct"
data.eval = "eval.jsonl"
train.steps = 60
generate.max_tokens = 80
"""


def prepare(finance: Path, out: Path) -> Path:
    records = [pair for pair in read_records(finance / "train-language.jsonl") if pair[1]["subtask"] == "key_points"]
    train = [case for case, _ in records[:ROWS]]
    inputs = [row for _, row in read_records(finance / "eval.jsonl") if len(row["input"]) < 320]
    halves = [[row for row in inputs if row["group"].startswith(name)][:CASES_A_CONDITION] for name in ("S0", "S1")]
    instruction = records[0][1]["instruction"]
    write_rows(out / "eval.jsonl", (row | {"instruction": instruction} for half in halves for row in half))
    for arm, kinds in ARMS.items():
        write_rows(out / f"{arm}.jsonl", map(chat_row, train + restraint_examples(train, kinds)))
    arms = "".join(f'arms.{arm} = {{train = true, data = "{arm}.jsonl"}}\n' for arm in ARMS)
    write_text(out / "restraint.toml", RECIPE + arms)
    return out / "restraint.toml"


def main(finance: Path, out: Path) -> None:
    command = [sys.executable, "-m", "harness", "run", prepare(finance, out), "--out", out / "run"]
    subprocess.run(command, check=True, stdout=sys.stderr)
    for arm in ARMS:
        scores = [score_case(case) for case in read_cases(out / "run" / f"{arm}.jsonl")]
        for condition in ("S0", "S1"):
            part = [score for score in scores if score.condition == condition]
            row = {
                "arm": arm,
                "condition": condition,
                "cases": len(part),
                "any": sum(score.faulty for score in part),
                "L1": sum("L1" in score.kinds for score in part),
                "coverage": round(sum(score.coverage or 0 for score in part) / len(part), 2),
            }
            print(json.dumps(row))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
