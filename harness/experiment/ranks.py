"""Join the ranks that a launcher started, and make sure that they all have the same run to do."""

import os
import signal
import sys
import time
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tomli_w

import harness.distributed
from harness.backends.machine import RESUME, launcher
from harness.data.rows.shapes import case_to_row
from harness.distributed import Group, Link, RankFailed, ranks, within
from harness.errors import HarnessError
from harness.experiment.preflight import Preflight
from harness.experiment.recipe import Recipe
from harness.files import code_digest, digest, write_text
from harness.progress import say
from harness.synthesis.requests import is_unedited

OWN_SETTINGS = {"name", "model", "adapters", "frozen_cache_gb"}
"""What may differ among ranks, beside paths. A model is compared by its revision."""


@contextmanager
def joined() -> Iterator[None]:
    """Work in the launcher's group, if there is one. Only rank 0 speaks, but for an error that it cannot hear of."""
    group = Group()
    try:
        group = Group(_link())
        with within(group), ExitStack() as stack:
            if not group.leads:
                stack.enter_context(redirect_stderr(stack.enter_context(Path(os.devnull).open("w"))))
            try:
                yield
            except HarnessError as error:
                if isinstance(error, RankFailed) or not group.link:
                    raise
                if group.apart:
                    raise HarnessError(f"Rank {group.rank}: {error}") from None
                group.fail(str(error))
    except RankFailed:
        if group.leads:
            raise
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(2))
        time.sleep(5)  # Once a rank ends, the launcher ends all, and rank 0 has yet to give the message.
        sys.exit(2)
    except ConnectionError as error:
        if isinstance(error, BrokenPipeError) or not launcher():
            raise
        if group.link:
            raise HarnessError(f"Rank {group.rank} lost another rank, and stops. {RESUME}") from None
        raise HarnessError(f"The ranks could not reach each other ({error}). Check the launcher's addresses.") from None


def _link() -> Link | None:
    link: Link | None = None
    if launcher() == "torchrun":
        from harness.backends.torch.group import TorchLink

        link = TorchLink()
    elif launcher() == "mlx.launch":
        from harness.backends.mlx.group import MlxLink

        link = MlxLink()
    return link if link and link.size > 1 else None


def share_task(recipe: Recipe, task: Path) -> None:
    """Where the user has edited the task in rank 0's run, the others use that too, over their own notes."""
    if not (recipe.data and recipe.data.notes):
        return
    edited = ranks().lead(lambda: None if is_unedited(task) or not task.is_file() else task.read_bytes().hex())
    if edited and not ranks().leads:
        try:
            table = tomllib.loads(bytes.fromhex(edited).decode("utf-8-sig"))
        except ValueError:
            return  # Rank 0 says what is wrong with it.
        write_text(task, tomli_w.dumps(table | {"vault": str(recipe.data.notes.resolve())}))


def require_same_run(preflight: Preflight, *options: object) -> list[str]:
    """Refuse ranks that would compute something else than rank 0. Returns each rank's chip, if there are several."""
    group, bases = ranks(), [plan.base for plan in preflight.plans]
    if group.size == 1:
        return []
    chip = bases[0].machine["chip"] if bases else ""
    own: dict[str, Any] = {"facts": _facts(preflight, options), "keys": [base.key for base in bases], "chip": chip}
    first, *others = found = group.gather(own, "inputs")
    lines = [
        f"Rank {rank} differs from rank 0 in {'; '.join(names)}."
        for rank, other in enumerate(others, 1)
        if (names := [name for name, fact in first["facts"].items() if other["facts"].get(name) != fact])
    ]
    if lines:
        raise RankFailed("\n".join([*lines, "Give every machine the same files, command and installation."]))
    for base, key in zip(bases, first["keys"], strict=True):
        base.key = key  # It names the chip, and rank 0 stores every rank's answers under its own.
    say(f"{group.size} ranks share the work.")
    return [each["chip"] for each in found]


def _facts(preflight: Preflight, options: object) -> dict[str, str]:
    recipe, plans, package = preflight.recipe, preflight.plans, Path(harness.distributed.__file__).parent
    settings = recipe.model_dump(exclude=OWN_SETTINGS)
    settings["arms"] = [(name, arm | {"model": None}) for name, arm in settings["arms"].items()]
    code = code_digest(*sorted(path.parent.name for path in package.glob("*/__init__.py")))
    machine = plans[0].base.machine if plans else {}
    cases = [cases for split in preflight.splits for cases in (split.train, split.validation, split.evaluation)]
    cases += [rows for plan in plans for job in plan.train_jobs for rows in ([*job.train], [*job.validation])]
    facts: dict[str, object] = {
        "the version of harness": [version("grounding-harness"), code],
        "the version of numpy": version("numpy"),
        **{
            f"the {name}" if name in ("backend", "device") else f"the version of {name}": value
            for name, value in machine.items()
            if name not in ("chip", "blas")
        },
        "the command's flags": options,
        **{f"the recipe's `{key}`": _without_paths(value) for key, value in settings.items()},
        "the model's revision": [plan.base.revision for plan in plans],
        "the adapters to judge": [plan.given and plan.given.adapter.lora.digest() for plan in plans],
        "the vocabulary": preflight.vocabulary.key,
        "the data, or the rows of it that fit in memory": [[case_to_row(case) for case in own] for own in cases],
    }
    return {name: digest(fact) for name, fact in facts.items()}


def _without_paths(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_paths(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_without_paths(each) for each in value]
    return None if isinstance(value, Path) else value
