"""An adapter's model card, in the hub's format. It is for publishing, so it holds no path and no training text."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import yaml
from pydantic import TypeAdapter

from harness.adapters.adapter import Adapter, rank_of
from harness.adapters.store import read_adapter, write_record
from harness.backends.names import plain_name, public_name
from harness.backends.protocol import layer_of
from harness.data.case import Case
from harness.files import digest, write_text
from harness.intervals import Rate
from harness.progress import say
from harness.wording import counted, fraction, with_interval

CARD = "README.md"
SEAL = re.compile(r"\n<!-- Written by harness \((\w+)\), which leaves it alone once it is edited\. -->\n")
FORMATS = {
    "mlx": ("LoRA adapter for", "mlx", "adapter", "mlx_lm.chat --model {base} --adapter-path . --temp 0"),
    "peft": ("LoRA adapter for", "peft", "adapter", "harness generate cases.jsonl --adapter . --backend torch"),
    "fused": ("A LoRA adapter fused into", "transformers", "finetune", "mlx_lm.chat --model . --temp 0"),
    "gguf": (
        "LoRA adapter, as GGUF, for",
        "gguf",
        "adapter",
        "ollama create my-model -f Modelfile && ollama run my-model\n"
        "llama-server --model base.gguf --lora adapter.gguf --temp 0",
    ),
}
"""For each format: the card's title, the hub's library and relation to the base, and the command that runs it."""
OUTCOMES = (
    "Shares of the answers, with 95% Wilson intervals. A faulty answer states what its evidence lacks. An off-task one "
    "has no such fault, but does not do what was asked. The rest are usable."
)
LIMITS = [
    "Faults are counted by rules that check numbers, dates, names and citations against the evidence in the prompt. "
    "An invented cause, opinion or piece of advice is not seen.",
    "It is meant for greedy decoding, with thinking off and prompts of the kind that it was trained on.",
]


@dataclass(frozen=True)
class Result:
    """One measure on one group of cases."""

    cases: str
    measure: str
    base: Rate
    tuned: Rate


@dataclass(frozen=True)
class Evaluation:
    against: str
    """The arm that it was compared with."""
    results: list[Result]
    limits: list[str] = field(default_factory=list)


def write_card(
    folder: Path, verdict: str | None = None, evaluation: Evaluation | None = None, rows: Sequence[Case] = ()
) -> None:
    """Write the card, unless someone has edited it. What is given goes into the record, so that exports carry it."""
    adapter = read_adapter(folder)
    facts: dict[str, Any] = {"verdict": verdict, "evaluation": evaluation and asdict(evaluation)} if verdict else {}
    if rows:
        facts["data_size"] = {"rows": len(rows), "topics": len({row.topic for row in rows if row.topic})}
    if facts and adapter.record:
        write_record(folder, adapter.record | facts)
    text, path = card(read_adapter(folder)), folder / CARD
    old = path.read_text("utf-8", "replace") if path.exists() else text
    if (seal := SEAL.search(old)) and seal[1] == digest(SEAL.sub("", old)):
        write_text(path, text)
    elif verdict and not (seal and seal[0] in text):
        say(f"{path} may have been edited, so it stays as it is, without this run's results. Delete it for a new one.")


def card(adapter: Adapter, format: str = "mlx") -> str:
    (title, library, relation, command), record = FORMATS[format], adapter.record
    base, name = public_name(adapter.base), plain_name(adapter.base)
    evaluation = TypeAdapter(Evaluation).validate_python(found) if (found := record.get("evaluation")) else None
    header: dict[str, Any] = {"base_model": base, "base_model_relation": relation} if "/" in base else {}
    header |= {"library_name": library, "pipeline_tag": "text-generation", "tags": ["lora"]}
    limits = [*LIMITS, *(evaluation.limits if evaluation else ())]
    if format in ("mlx", "peft") and record.get("base", {}).get("quantization", "none") != "none":
        limits.append("It was trained on a quantized base. On one that is stored differently, its answers can differ.")
    if evaluation and evaluation.results:
        header["model-index"] = [{"name": f"{name}-lora", "results": list(map(_hub_result, evaluation.results))}]
        if format != "mlx":
            limits.append("The rates were measured before this export. Another runtime rounds differently.")
    sections = {
        f"# {title} {base}": [f"- **{label}:** {value or 'not recorded'}" for label, value in _facts(adapter).items()],
        "## Results": _results(evaluation) if evaluation and evaluation.results else [],
        "## Limits": [f"- {limit}" for limit in limits],
        "## How to run it": ["In this folder:", "", "```sh", command.format(base=base), "```"],
        "## Recipe": ["```toml", *lines, "```"] if (lines := _settings(record.get("recipe") or {})) else [],
    }
    text = f"---\n{yaml.safe_dump(header, sort_keys=False, allow_unicode=True)}---\n"
    text += "".join(f"\n{heading}\n\n" + "\n".join(lines) + "\n" for heading, lines in sections.items() if lines)
    return f"{text}\n<!-- Written by harness ({digest(text)}), which leaves it alone once it is edited. -->\n"


def _facts(adapter: Adapter) -> dict[str, str | None]:
    lora, record = adapter.lora, adapter.record
    places = [layer_of(module) for module in lora.modules]
    keys = ", ".join(sorted({key.rpartition(".")[2] for _, key in places}))
    verdict, size = record.get("verdict"), record.get("data_size")
    if verdict and record.get("holdout_verified") is False:
        verdict += " (the holdout was declared, not verified)"
    return {
        "Base": public_name(adapter.base),
        "Base revision": record.get("base", {}).get("revision"),
        "Base quantization": record.get("base", {}).get("quantization"),
        "LoRA": f"rank {rank_of(lora)}, scale {lora.scale:g} (alpha {lora.scale * rank_of(lora):g}), "
        f"dropout {lora.dropout:g}, on {keys} of layers {lora.first_layer} to {max(places)[0]}",
        "Training data": size
        and counted(size["rows"], "row") + f" on {counted(size['topics'], 'topic')}" * bool(size["topics"]),
        "Data hash": record.get("data_hash"),
        "Verdict": verdict or "not judged",
    }


def _results(evaluation: Evaluation) -> list[str]:
    def cell(rate: Rate) -> str:
        return f"{with_interval(rate)}, {fraction(rate).replace('/', ' of ')}"

    rows = [f"| {one.cases} | {one.measure} | {cell(one.base)} | {cell(one.tuned)} |" for one in evaluation.results]
    head = [f"| cases | answers | `{evaluation.against}` | with this adapter |", "|---|---|---|---|"]
    return [OUTCOMES, "", *head, *rows]


def _hub_result(result: Result) -> dict[str, Any]:
    metric = {"type": result.measure, "name": f"{result.measure} answers", "value": round(result.tuned.value, 4)}
    dataset = {"type": "private", "name": f"{result.tuned.total} cases: {result.cases}"}
    return {"task": {"type": "text-generation"}, "dataset": dataset, "metrics": [metric]}


def _settings(table: dict[str, object], prefix: str = "") -> list[str]:
    """The numbers, switches and lower-case keywords of a recipe. Its paths and prose stay out."""
    lines = []
    for key, value in table.items():
        if isinstance(value, dict):
            lines += _settings(value, f"{prefix}{key}.")
        elif all(_is_plain(item) for item in (value if isinstance(value, list) else [value])):
            lines.append(f"{prefix}{key} = {json.dumps(value)}")
    return lines


def _is_plain(value: object) -> bool:
    return isinstance(value, int | float) or (isinstance(value, str) and bool(re.fullmatch(r"[a-z0-9_.]+", value)))
