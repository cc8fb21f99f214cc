"""One side of benchmarks/speed.py, in a process of its own: speed_sides.py ours|peer FOLDER."""

import json
import os
import resource
import sys
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

import harness
from harness.backends import select
from harness.backends.examples import encode
from harness.backends.handle import ModelHandle
from harness.data.rows.reader import read_cases
from harness.data.rows.shapes import case_to_row
from harness.files import write_json, write_rows, write_text
from harness.training.loop import Trainer, batches, initial_lora
from harness.training.settings import TrainSettings

SECONDS, COUNTS = Counter(), Counter()


@contextmanager
def phase(name):
    started, before = time.perf_counter(), COUNTS["token_layers"]
    yield
    SECONDS[name] += time.perf_counter() - started
    COUNTS[f"{name}_token_layers"] += COUNTS["token_layers"] - before


def watch(owner, name, observe):
    """Call `observe` with the arguments of every call to a function."""
    original = getattr(owner, name)

    def watched(*args, **options):
        observe(*args)
        return original(*args, **options)

    setattr(owner, name, watched)


def training_sets(job):
    def read(name):
        return list(read_cases(Path(job["data"], f"{name}.jsonl")))

    if job["work"] == "memory":
        return [read("long")], []
    if job["work"] == "whole":
        return [read("train")], read("valid")
    pool, folds = read("pool"), job["folds"]
    return [[case for n, case in enumerate(pool) if n % folds != fold] for fold in range(folds)], read("valid")


def ours(job, base, settings, folder):
    from harness.backends.mlx import model
    from harness.generation.local import LocalGenerator

    watch(model, "run_layer", lambda _, x, *rest: COUNTS.update(token_layers=len(x)))
    watch(model.MlxModel, "advance", lambda *_: COUNTS.update(decode_passes=1))
    for owner, method, name in ((Trainer, "fit", "train"), (LocalGenerator, "decode", "generate")):
        setattr(owner, method, phase(name)(getattr(owner, method)))
        watch(owner, method, lambda self, *_: self.base.model)
    if job["work"] != "whole":
        sets, validation = training_sets(job)
        fits = [
            Trainer(base, settings, rows, validation).fit("fold", 0, folder / f"{n}.npz", shared=True)
            for n, rows in enumerate(sets)
        ]
        return {"losses": [loss for _, curves in fits for _, loss in curves.losses], "texts": []}
    write_text(folder / "recipe.toml", "")
    data = {
        key: f"{job['data']}/{name}.jsonl"
        for key, name in (("train", "train"), ("validation", "valid"), ("eval", "test"))
    }
    overrides = {"model": job["model"], "backend": "mlx", "data": data, "generate.max_tokens": job["max_tokens"]}
    comparison = harness.run(
        folder / "recipe.toml", folder / "run", overrides | {"train": settings.model_dump(exclude_none=True)}
    )
    (training,) = comparison.run.arms["tuned"].trainings
    texts = [case.output for arm in ("base", "tuned") for case in read_cases(folder / "run" / f"{arm}.jsonl")]
    return {"losses": [loss for _, loss in training.losses], "texts": texts, "adapter": training.adapter}


def peer(job, base, settings, folder):
    from mlx_lm import batch_generate
    from mlx_lm.tuner.utils import load_adapters
    from mlx_lm.utils import load_tokenizer

    network, losses, texts = base.model.network, [], []
    sets, validation = training_sets(job)
    for rows in sets:
        with phase("train"):
            losses += peer_training(base, settings, rows, validation, folder)
    if job["work"] == "whole":
        tokenizer, cases = load_tokenizer(job["model"]), list(read_cases(Path(job["data"], "test.jsonl")))
        watch(
            type(network),
            "__call__",
            lambda _, x: COUNTS.update(token_layers=x.size * base.layers, decode_passes=x.shape[1] == 1),
        )
        for arm in ("base", "tuned"):
            with phase("generate"):
                if arm == "tuned":
                    load_adapters(network, job["adapter"])
                prompts = [base.encoder.prompt(case.messages) for case in cases]
                said = batch_generate(network.eval(), tokenizer, prompts, max_tokens=job["max_tokens"]).texts
            write_rows(
                folder / f"{arm}.jsonl", (case_to_row(replace(c, output=t)) for c, t in zip(cases, said, strict=True))
            )
            texts += [text.rstrip("\ufffd") for text in said]
        harness.compare(
            folder / "base.jsonl", folder / "tuned.jsonl"
        ).to_json()  # mlx-lm has no scorer, so it gets ours.
    return {"losses": losses, "texts": texts}


def peer_training(base, settings, rows, validation, folder):
    """mlx-lm's compiled trainer, given our initial adapter, our order, and a mask that ends at the stop token."""
    import mlx.core as mx
    from mlx import optimizers
    from mlx_lm.tuner import trainer, utils
    from mlx_lm.tuner.callbacks import TrainingCallback

    def dataset(cases):
        return [(e.prompt + e.answer, len(e.prompt)) for e in (encode(base.encoder, case) for case in cases)]

    def in_our_order(dataset, batch_size, max_seq_length, loop=False, **_):
        order = islice(batches(len(dataset), 1, 0), settings.steps) if loop else ([n] for n in range(len(dataset)))
        for (index,) in order:
            tokens, bounds = next(trainer.iterate_batches([dataset[index]], 1, max_seq_length))
            COUNTS.update(token_layers=(tokens.size - 1) * base.layers)
            yield tokens, bounds - mx.array([[0, 1]])

    network, losses = base.model.network, []
    callback = TrainingCallback()
    callback.on_train_loss_report = lambda report: losses.append(report["train_loss"])
    utils.linear_to_lora_layers(
        network, settings.layers, {"rank": settings.rank, "scale": settings.multiplier, "dropout": 0.0}
    )
    start = initial_lora(base.model, settings, 0).weights
    network.load_weights([(name, mx.array(weight)) for name, weight in start.items()], strict=False)
    arguments = trainer.TrainingArgs(
        batch_size=1,
        iters=settings.steps,
        steps_per_report=1,
        steps_per_eval=settings.validate_every,
        adapter_file=str(folder / "adapters.safetensors"),
        clear_cache_threshold=1 << 30,
    )
    optimizer = optimizers.Adam(settings.learning_rate)
    trainer.train(
        network,
        optimizer,
        dataset(rows),
        dataset(validation),
        arguments,
        iterate_batches=in_our_order,
        training_callback=callback,
    )
    utils.remove_lora_layers(network)
    return losses


def main(side, folder):
    job = json.loads((folder / "job.json").read_text())
    os.environ["HARNESS_CACHE"] = str(folder / "cache")
    base = ModelHandle(job["model"], select("mlx"), folder / "cache")
    import mlx.core as mx

    if side == "peer":
        _ = base.model
        mx.set_cache_limit(base.backend.memory())  # Our cap on the allocator's cache is not the peer's.
    result = {"ours": ours, "peer": peer}[side](
        job, base, TrainSettings(steps=job["steps"], layers=job["layers"]), folder
    )
    rss = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    peaks = {"peak_mlx_mb": mx.get_peak_memory() // 10**6, "peak_rss_mb": rss // 10**6}
    write_json(folder / "result.json", result | peaks | {"seconds": SECONDS, "counts": COUNTS})


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
