"""One side of benchmarks/speed.py, in a process of its own: speed_sides.py ours|peer|llama FOLDER."""

import importlib
import json
import os
import resource
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from urllib.request import Request

import harness
from harness.backends import select
from harness.backends.examples import encode, encode_prompts
from harness.backends.handle import ModelHandle
from harness.data.rows.reader import read_cases
from harness.data.rows.shapes import case_to_row
from harness.files import write_json, write_rows, write_text
from harness.generation.protocol import answered
from harness.generation.settings import GenerateSettings
from harness.training.loop import Trainer, batches, initial_lora
from harness.training.settings import TrainSettings

SECONDS, COUNTS = Counter(), Counter()


@contextmanager
def phase(name):
    started = time.perf_counter()
    yield
    SECONDS[name] += time.perf_counter() - started


def watch(owner, name, observe):
    """Call `observe` with the arguments of every call to a function."""
    original = getattr(owner, name)

    def watched(*args, **options):
        observe(*args)
        return original(*args, **options)

    setattr(owner, name, watched)


def read(job, name):
    path = Path(job["data"], f"{name}.jsonl")
    return list(read_cases(path)) if path.exists() else []


def training_sets(job):
    rows, folds = read(job, "train"), job["folds"]
    if job["work"] == "folds":
        return [[case for n, case in enumerate(rows) if n % folds != fold] for fold in range(folds)]
    return [] if job["work"] == "generate" else [rows]


def ours(job, base, settings, folder):
    from harness.backends.mlx.inference import MlxBatch
    from harness.generation import local

    watch(MlxBatch, "step", lambda _, layout, *__: COUNTS.update(passes=1, rows=sum(layout.lengths)))
    for owner, method, name in ((Trainer, "fit", "train"), (local._Group, "decode", "generate")):
        setattr(owner, method, phase(name)(getattr(owner, method)))
        watch(owner, method, lambda self, *_: (self.base.model, self.base.encoder))
    if job["work"] != "whole":
        sets, validation = training_sets(job), read(job, "valid")
        fits = [
            Trainer(base, settings, rows, validation).fit("rows", 0, folder / f"{n}.npz", shared=len(sets) > 1)
            for n, rows in enumerate(sets)
        ]
        return {"losses": [loss for _, curves in fits for _, loss in curves.losses], "texts": []}
    write_text(folder / "recipe.toml", "")
    data = {
        key: f"{job['data']}/{name}.jsonl"
        for key, name in (("train", "train"), ("validation", "valid"), ("eval", "test"))
    }
    overrides = {
        "model": job["model"],
        "backend": "mlx",
        "data": data | {"unsupported": "keep"},
        "train": settings.model_dump(exclude_none=True),
    }
    overrides["generate"] = {"max_tokens": job["max_tokens"], "stop_loops": False}
    run = harness.run(folder / "recipe.toml", folder / "run", overrides).run
    (training,) = run.arms["tuned"].trainings
    texts = [case.output for arm in ("base", "tuned") for case in read_cases(folder / "run" / f"{arm}.jsonl")]
    endings = local.endings_of(base.encoder, GenerateSettings())
    for tokens in (base.encoder.answer(text)[:-1] for text in texts):
        end = next((end for end in range(1, len(tokens)) if endings.loops(tokens[:end])), len(tokens))
        COUNTS.update(tokens=len(tokens), looping_tokens=len(tokens) - end)
    return {"losses": [loss for _, loss in training.losses], "texts": texts, "adapter": training.adapter}


def peer(job, base, settings, folder):
    from mlx_lm.tuner.utils import load_adapters
    from mlx_lm.utils import load_tokenizer

    network, losses, texts = base.model.network, [], []
    for rows in training_sets(job):
        with phase("train"):
            losses += peer_training(base, settings, rows, read(job, "valid"), folder)
    if job["work"] in ("whole", "generate"):
        tokenizer, cases = load_tokenizer(job["model"]), read(job, "test")
        prompts = encode_prompts(base, cases)
        watch(type(network), "__call__", lambda _, x: x.shape[1] == 1 and COUNTS.update(passes=1, rows=len(x)))
        if base.machine["device"] == "cpu" and not job.get("stock_kernels"):
            lend_cpu_kernels(network)
        for arm in ("base", "tuned"):
            with phase("generate"):
                if arm == "tuned":
                    load_adapters(network, job["adapter"])
                answers = peer_answers(network.eval(), tokenizer, prompts, job["max_tokens"])
            answered_cases = [
                answered(case, base.encoder.decode(own), None) for case, own in zip(cases, answers, strict=True)
            ]
            write_rows(folder / f"{arm}.jsonl", map(case_to_row, answered_cases))
            texts += [case.output for case in answered_cases]
        harness.compare(folder / "base.jsonl", folder / "tuned.jsonl").to_json()  # mlx-lm has no scorer of its own.
    return {"losses": losses, "texts": texts}


def peer_answers(network, tokenizer, prompts, max_tokens):
    """`batch_generate` at its best: the shared prefix is computed once, and the prompts are sorted by length."""
    import mlx.core as mx
    from mlx_lm import batch_generate
    from mlx_lm.models.cache import make_prompt_cache

    prefix, cache = os.path.commonprefix([prompt[:-2] for prompt in prompts]), make_prompt_cache(network)  # noqa: RUF071
    if prefix:
        network(mx.array([prefix]), cache=cache)
        mx.eval([layer.state for layer in cache])
    order = sorted(range(len(prompts)), key=lambda index: -len(prompts[index]))
    rests, caches = [prompts[index][len(prefix) :] for index in order], [cache] * len(order) if prefix else None
    options = {"prefill_batch_size": 32} if mx.default_device() == mx.cpu else {}  # There it beats 2, 4 and 8.
    found = batch_generate(network, tokenizer, rests, caches, max_tokens, return_token_ids=True, **options).token_ids
    return [tokens for _, tokens in sorted(zip(order, found, strict=True))]


def lend_cpu_kernels(network):
    """Our SwiGLU is faster on a CPU than MLX's. That does not carry to a Mac, so the peer gets it.

    On its padded batches, MLX's own attention is faster than ours.
    """
    from harness.backends.mlx.layers import swiglu

    sys.modules[type(network).__module__].swiglu = swiglu


def llama(job, base, settings, folder):
    """llama.cpp's server on the same 4-bit weights and adapter, with 32 requests at a time. Its kernels are its own."""
    sys.path.append(str(Path(__file__).parent.parent))
    from harness.adapters import gguf
    from harness.adapters.store import read_adapter
    from tests.servers import DIRECT, free_port, running

    gguf.write_gguf(base, read_adapter(Path(job["adapter"])).lora, [], folder, merge=False, system="")
    prompts, port, texts = encode_prompts(base, read(job, "test")), free_port(), []
    slots = min(GenerateSettings().batch_size, len(prompts))
    command = ["llama-server", "--host", "127.0.0.1", "--port", port, "--model", folder / gguf.BASE]
    command += ["--lora", folder / gguf.ADAPTER, "--parallel", slots]
    command += ["--ctx-size", slots * (max(map(len, prompts)) + job["max_tokens"] + 256)]

    def ask(scale, prompt):
        body = {"prompt": prompt, "n_predict": job["max_tokens"], "temperature": 0, "return_tokens": True}
        data = json.dumps(body | {"lora": [{"id": 0, "scale": scale}]}).encode()
        with DIRECT.open(
            Request(f"http://127.0.0.1:{port}/completion", data, {"Content-Type": "application/json"})
        ) as reply:
            return base.encoder.decode(
                [token for token in json.load(reply)["tokens"] if token not in base.encoder.stops]
            )

    with running(command, port, folder / "log"), phase("generate"), ThreadPoolExecutor(slots) as pool:
        for scale in (0, 1):
            texts += pool.map(partial(ask, scale), prompts)
    return {"losses": [], "texts": texts}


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
        _ = base.model, base.encoder
        mx.set_cache_limit(base.backend.memory())  # Our cap on the allocator's cache is not the peer's.
    sides = {"ours": ours, "peer": peer, "llama": llama}
    if job["work"] == "dpo":
        sys.modules["speed_sides"] = sys.modules[__name__]  # So that dpo_sides.py times into this module's SECONDS.
        sides = vars(importlib.import_module("dpo_sides"))
    result = sides[side](job, base, TrainSettings(steps=job["steps"], layers=job["layers"]), folder)
    rss = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    peaks = {"peak_mlx_mb": mx.get_peak_memory() // 10**6, "peak_rss_mb": rss // 10**6}
    write_json(folder / "result.json", result | peaks | {"seconds": SECONDS, "counts": COUNTS})


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
