"""Time the torch backend beside TRL's SFTTrainer and transformers' generate: python benchmarks/torch_speed.py

It needs `pip install trl`. Both sides get the same loaded weights (NF4 on a GPU, expanded to float32 on a CPU),
rows, order, initial adapter and limits, with cold caches; loading is not timed. The peer runs without gradient
checkpointing or deterministic algorithms, and generates at the best of the given batch sizes, sorted by length.
A ratio is the peer's time over ours. On a CPU that is busy with other work, set OMP_NUM_THREADS=1:
processor time is then counted in place of the clock's.
"""

import contextlib
import json
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import click
import torch

from harness.adapters import peft_layout
from harness.backends import select
from harness.backends.examples import encode
from harness.backends.handle import ModelHandle
from harness.data.settings import DataSettings, SplitSettings
from harness.data.splits.split import make_splits
from harness.experiment.workspace import SAMPLES, SMALL_MODEL
from harness.generation.local import LocalGenerator
from harness.generation.settings import GenerateSettings
from harness.guards.pipeline import answer_cases
from harness.training.loop import Trainer, batches, initial_lora
from harness.training.settings import TrainSettings


def timed(work):
    one_core = torch.get_num_threads() == 1 and not torch.cuda.is_available()
    clock = time.process_time if one_core else time.perf_counter
    started = clock()
    result = work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return round(clock() - started, 2), result


def our_answers(base, lora, rows, cases, max_tokens):
    plain = LocalGenerator("base", base, GenerateSettings(max_tokens=max_tokens), depth=lora.first_layer)
    generators = plain, plain.with_adapter(lora, [row.target for row in rows])
    return [case.output for generator in generators for case in answer_cases(generator, cases)]


@contextlib.contextmanager
def peft_model(base, lora, folder):
    from peft import PeftModel

    base.model.use(None)
    peft_layout.write(folder, lora, base.name)
    model = PeftModel.from_pretrained(base.model.network, folder, is_trainable=True)
    yield model
    model.unload()


def peer_trainer(model, base, settings, rows, validation, folder):
    from datasets import Dataset
    from trl import SFTConfig, SFTTrainer

    def dataset(cases):
        examples = [encode(base.encoder, case) for case in cases]
        return Dataset.from_list(
            [{"input_ids": e.prompt + e.answer, "labels": [-100] * len(e.prompt) + e.answer} for e in examples]
        )

    order = [rows[index] for (index,) in islice(batches(len(rows), 1, 0), settings.steps)]
    on_gpu = torch.cuda.is_available()
    arguments = SFTConfig(
        output_dir=str(folder),
        max_steps=settings.steps,
        train_sampling_strategy="sequential",
        per_device_train_batch_size=1,
        per_device_eval_batch_size=8 if on_gpu else 1,
        learning_rate=settings.learning_rate,
        lr_scheduler_type="constant",
        max_grad_norm=0.0,
        max_length=settings.max_length,
        eval_strategy="steps",
        eval_steps=min(settings.validate_every, settings.steps),
        eval_on_start=True,
        gradient_checkpointing=False,
        bf16=base.model.dtype == torch.bfloat16,
        fp16=base.model.dtype == torch.float16,
        use_cpu=not on_gpu,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    data = {"train_dataset": dataset(order), "eval_dataset": dataset(validation)}
    return SFTTrainer(model, arguments, processing_class=base.encoder.tokenizer, **data)


def peer_answers(model, base, cases, max_tokens, size):
    encoder, texts = base.encoder, {}
    prompts = [encoder.prompt(case.messages) for case in cases]
    order = sorted(range(len(prompts)), key=lambda index: len(prompts[index]))
    greedy = {"do_sample": False, "repetition_penalty": 1.0, "use_cache": True, "max_new_tokens": max_tokens}
    for arm, adapter in enumerate((model.disable_adapter, contextlib.nullcontext)):
        for batch in (order[start : start + size] for start in range(0, len(order), size)):
            ids = {"input_ids": [prompts[index] for index in batch]}
            inputs = encoder.tokenizer.pad(ids, padding_side="left", return_tensors="pt").to(model.device)
            with adapter():
                said = model.generate(**inputs, **greedy, eos_token_id=list(encoder.stops), pad_token_id=encoder.stop)
            for index, tokens in zip(batch, said[:, inputs.input_ids.shape[1] :].tolist(), strict=True):
                end = next((at for at, token in enumerate(tokens) if token in encoder.stops), None)
                texts[arm, index] = encoder.decode(tokens[:end])
    return [text for _, text in sorted(texts.items())]


def measure(base, settings, rows, validation, cases, max_tokens, sizes, scratch):
    start = initial_lora(base.model, settings, 0)
    trainer = Trainer(base, settings, rows, validation)
    train, (lora, curves) = timed(lambda: trainer.fit("ours", 0, scratch / "checkpoint"))
    generate, texts = timed(lambda: our_answers(base, lora, rows, cases, max_tokens))
    with peft_model(base, lora, scratch / "tuned") as model:
        tries = {size: timed(lambda n=size: peer_answers(model.eval(), base, cases, max_tokens, n)) for size in sizes}
    with peft_model(base, start, scratch / "start") as model:
        peer = peer_trainer(model, base, settings, rows, validation, scratch / "trl")
        peer_train, _ = timed(peer.train)
    peer_generate, peer_texts = min(tries.values())
    peer_losses = [entry["loss"] for entry in peer.state.log_history if "loss" in entry]
    return {
        "train": round(peer_train / train, 2),
        "generate": round(peer_generate / generate, 2),
        "whole": round((peer_train + peer_generate) / (train + generate), 2),
        "seconds": {
            "train": {"ours": train, "peer": peer_train},
            "generate": {"ours": generate, "peer": {size: seconds for size, (seconds, _) in tries.items()}},
        },
        "largest_loss_gap": max(abs(a - b) for (_, a), b in zip(curves.losses, peer_losses, strict=True)),
        "same_texts": f"{sum(a == b for a, b in zip(texts, peer_texts, strict=True))}/{len(texts)}",
        "machine": base.machine | {"threads": torch.get_num_threads()},
    }


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--model", default=SMALL_MODEL)
@click.option("--examples", default=30)
@click.option("--steps", default=120)
@click.option("--validation", default=8)
@click.option("--prompts", default=24)
@click.option("--max-tokens", default=256)
@click.option("--peer-batch", "sizes", type=int, multiple=True, default=(4, 32))
def main(model, examples, steps, validation, prompts, max_tokens, sizes):
    data = DataSettings(task=SAMPLES / "prompts/tasks/drug-en.toml")
    (split,) = make_splits(data, SplitSettings(unseen=6, seen=0.0), 0)
    settings = TrainSettings(steps=steps, bias_correction=True)  # torch's Adam has no switch for it.
    cases = split.train[:examples], split.train[-validation:], split.evaluation[:prompts]
    with (
        tempfile.TemporaryDirectory() as scratch,
        ModelHandle(model, select("torch"), Path(scratch)) as base,
        contextlib.redirect_stdout(sys.stderr),
    ):
        report = measure(base, settings, *cases, max_tokens, sizes, Path(scratch))
    click.echo(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
