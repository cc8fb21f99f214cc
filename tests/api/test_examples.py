"""Each example runs in the real tool. A test is skipped where its tool is not installed."""

import json
import os
import runpy
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import harness

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
ROWS = [json.loads(line) for line in (EXAMPLES / "rows.jsonl").read_text().splitlines()]


@pytest.fixture
def first_of_each_group_is_right(monkeypatch):
    """A random model writes noise, which all earns the same. The trainer's arguments are otherwise left as they are."""
    real, given = harness.reward, []

    def reward(prompts, completions, **fields):
        right = fields["answer"][0]
        first = right if isinstance(completions[0], str) else [completions[0][0] | {"content": right}]
        given.append(real(prompts=prompts, completions=[first, *completions[1:]], **fields))
        return given[-1]

    monkeypatch.setattr(harness, "reward", reward)
    return given


def test_the_references_of_the_sample_rows_earn_the_most():
    prompts, answers = ([row[name] for row in ROWS] for name in ("prompt", "answer"))
    assert harness.reward(prompts, answers, answers) == [1, 1, 1, 1]


def test_trl_takes_a_step(tiny_model, first_of_each_group_is_right, monkeypatch):
    for module in ("torch", "peft", "trl"):
        pytest.importorskip(module)
    from safetensors.numpy import load_file

    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", Path("cache").absolute())
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    flags = "--output_dir out --max_steps 1 --per_device_train_batch_size 2 --num_generations 2"
    flags += " --max_completion_length 8 --use_cpu --bf16 false --report_to none"
    monkeypatch.setattr(sys, "argv", ["", str(tiny_model), str(EXAMPLES / "rows.jsonl"), *flags.split()])
    runpy.run_path(str(EXAMPLES / "trl_grpo.py"))
    ((right, noise),) = first_of_each_group_is_right
    assert right == 1 and noise <= 0.5
    assert any(value.any() for name, value in load_file("out/adapter_model.safetensors").items() if "lora_B" in name)


def test_mlx_lm_lora_takes_a_step(tiny_model, first_of_each_group_is_right, monkeypatch):
    import harness.backends.mlx  # noqa: F401 (on Linux, it loads a fast BLAS before MLX)

    train = pytest.importorskip("mlx_lm_lora.train")
    from safetensors.numpy import load_file

    Path("data").mkdir()
    shutil.copy(EXAMPLES / "rows.jsonl", "data/train.jsonl")
    flags = "--data data --train --train-mode grpo --reward-functions grounded --adapter-path out --iters 1"
    flags += " --batch-size 1 --group-size 2 --max-completion-length 8 --num-layers 1"
    files = ["--model", str(tiny_model), "--reward-functions-file", str(EXAMPLES / "mlx_lm_lora_reward.py")]
    monkeypatch.setattr(sys, "argv", ["", *files, *flags.split()])
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")  # The trainer sets it, and this sets it back.
    train.main()
    ((right, noise),) = first_of_each_group_is_right
    assert right == 1 and noise <= 0.5
    assert any(value.any() for name, value in load_file("out/adapters.safetensors").items() if "lora_b" in name)


def test_inspect_reports_the_shares(monkeypatch):
    inspect_ai = pytest.importorskip("inspect_ai")
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    answers = [ROWS[0]["answer"], "Revenue grew 15% [L2].", "I cannot answer that.", ROWS[3]["answer"]]
    by_prompt = {row["prompt"]: answer for row, answer in zip(ROWS, answers, strict=True)}

    def answer(messages, *_):
        output = ModelOutput.from_content("mockllm", by_prompt[messages[-1].text])
        output.usage = ModelUsage()  # Or the mock counts tokens with a tokenizer that it has to download.
        return output

    monkeypatch.setenv("XDG_DATA_HOME", str(Path("data").absolute()))
    task = runpy.run_path(str(EXAMPLES / "inspect_scorer.py"))["depots"]()
    (log,) = inspect_ai.eval(task, model=get_model("mockllm/model", custom_outputs=answer), display="none")
    assert log.status == "success", log.error
    assert {score.name: score.metrics["mean"].value for score in log.results.scores} == {"usable": 0.5, "faulty": 0.25}
    explanations = {sample.id: sample.scores["grounded"].explanation for sample in log.samples}
    assert "15%" in explanations["leeds-year"] and explanations["york-costs"] == "refusal"


@pytest.mark.skipif(not shutil.which("promptfoo"), reason="promptfoo is not installed")
def test_promptfoo_passes_only_the_usable_answer():
    # With telemetry off, promptfoo still posts that it is off. A proxy that is bound and never listens stops that.
    with socket.socket() as dead_end:
        dead_end.bind(("127.0.0.1", 0))
        env = dict.fromkeys(("http_proxy", "https_proxy"), f"http://127.0.0.1:{dead_end.getsockname()[1]}")
        env |= {f"PROMPTFOO_DISABLE_{name}": "1" for name in ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")}
        env |= {"PATH": os.environ["PATH"], "HOME": str(Path.cwd()), "PYTHONPATH": str(ROOT)}
        command = ["promptfoo", "eval", "-c", EXAMPLES / "promptfoo/promptfooconfig.yaml", "-o", "results.json"]
        done = subprocess.run(command, env=env | {"PROMPTFOO_PYTHON": sys.executable}, capture_output=True, text=True)
    assert done.returncode == 100, done.stdout + done.stderr
    results = sorted(json.loads(Path("results.json").read_text())["results"]["results"], key=lambda r: r["testIdx"])
    assert [result["success"] for result in results] == [True, False, False]
    assert "260" in results[1]["gradingResult"]["reason"] and results[2]["gradingResult"]["reason"] == "refusal"
