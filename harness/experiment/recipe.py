"""A recipe: one TOML file that says what to train, on which data, and which arms to compare."""

import math
import re
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, create_model, model_validator

from harness.audit.judge import JudgeSettings
from harness.backends.handle import FROZEN_GB
from harness.data.notes.folder import is_notes_folder
from harness.data.notes.tasks import is_task
from harness.data.rows.tables import is_hub_name
from harness.data.settings import DataSettings, Sources, SplitSettings, Unsupported
from harness.errors import HarnessError
from harness.experiment.studies import study_tables
from harness.generation.server import ServerSettings
from harness.generation.settings import GenerateSettings
from harness.guards.settings import GuardSettings
from harness.settings import ONE_OR_MORE, Location, Settings, read_toml, validate
from harness.stats.settings import CompareSettings, GateSettings
from harness.synthesis.settings import TRAINING, TeachSettings
from harness.training.settings import ALTERNATIVES, TrainSettings

NAME = re.compile(r"\w[\w-]*")


_DURATION = re.compile(
    r"(?:([\d.]+) ?h(?:ours?|rs?)? ?)?(?:([\d.]+) ?m(?:in(?:ute)?s?)? ?)?(?:([\d.]+) ?s(?:ec(?:ond)?s?)?)?"
)
MOST_CANDIDATES = 32


def _seconds(text: str) -> float:
    found = _DURATION.fullmatch(text.strip().lower())
    return (
        sum(float(part or 0) * unit for part, unit in zip(found.groups(), (3600, 60, 1), strict=True)) if found else 0
    )


def _checked_duration(text: str) -> str:
    if not _seconds(text):
        raise ValueError(f"write a time with its unit, as in 2h, 45m or 1h30m, not {text!r}")
    return text


class ArmSettings(ServerSettings):
    """One way to answer. With no key at all it is the base model."""

    model: str | None = Field(default=None, description="Another model than the recipe's, or its name on `server`.")
    system: str | None = Field(default=None, description="Replaces the cases' system prompt, in training too.")
    train: TrainSettings | None = Field(
        default=None, description="true to train an adapter, or a table that overrides [train]."
    )
    teach: TeachSettings | None = Field(
        default=None, description="true to be taught, false for a plain fine-tune, or a table that overrides [teach]."
    )
    sweep: list[dict[str, Any]] = Field(default=[])
    """Where its [train] has lists of values: each combination of them. `train` holds the first."""
    data: Sources | None = Field(default=None, description="Its own training data, in place of the recipe's.")
    unsupported: Unsupported | None = Field(default=None, description="Overrides data.unsupported.")
    parent: str | None = Field(default=None, description="An earlier arm whose adapter training goes on from.")
    adapter_of: str | None = Field(default=None, description="An earlier arm whose adapter it answers with.")
    adapter: Location | None = Field(default=None, description="An existing adapter: ours, mlx-lm's or PEFT's.")
    trained_on: Sources | None = Field(
        default=None, description="What that adapter or served model was trained on, to verify the holdout."
    )
    any_base: bool = Field(default=False, description="Accept that adapter although it names another base model.")
    guards: GuardSettings = Field(default=GuardSettings(), description="Its guards.")

    @model_validator(mode="after")
    def _one_adapter(self) -> Self:
        if len(given := [key for key in ("train", "adapter", "adapter_of", "server") if getattr(self, key)]) > 1:
            raise ValueError(f"an arm has one adapter or server, so set only one of {' and '.join(given)}")
        needs = dict.fromkeys(("data", "parent", "unsupported", "teach"), "train") | {"any_base": "adapter"}
        needs["trained_on"] = "server" if self.server else "adapter"
        for key, needed in needs.items():
            if getattr(self, key) and not getattr(self, needed):
                raise ValueError(f"{key} does nothing without {needed}; set {needed}, or remove {key}")
        if self.server and (refusal := self.guards.refusal_when_served):
            raise ValueError(refusal)
        if self.guards.consult_base and not self.adapted:
            raise ValueError("routing and the hybrid use the base model beside an adapter; give the arm one")
        return self

    @property
    def adapted(self) -> bool:
        return bool(self.train or self.adapter or self.adapter_of)


class Recipe(Settings):
    name: str = Field(default="recipe", description="Names the run and its adapters; by default, the file's name.")
    model: str = Field(
        default="mlx-community/Qwen2.5-7B-Instruct-4bit",
        description="A folder, or a hub name with an optional @REVISION.",
    )
    backend: Literal["auto", "mlx", "torch", "cuda"] = Field(
        default="auto", description="Where it runs; cuda is torch."
    )
    precision: Literal["4bit", "full"] = Field(
        default="4bit", description="4bit quantizes the model; full takes it as it is."
    )
    trust_remote_code: bool = Field(default=False, description="Let the model's repository run its own code.")
    seed: int = Field(default=0, ge=0, description="Seeds the split, the adapter, the data order and dropout.")
    seeds: int = Field(default=1, ge=1, description="Train each adapter this many times, to show training luck.")
    folds: int = Field(default=0, ge=0, description="Train this many adapters, so that each topic is unseen once.")
    adapters: Location = Field(default="adapters", validate_default=True, description="Where adapters land.")  # type: ignore[assignment]
    frozen_cache_gb: float = Field(default=FROZEN_GB, ge=0, description="Disk for the activations of frozen layers.")
    vocabulary: Annotated[list[Location], ONE_OR_MORE] = Field(
        default=[], description="Files of your field's words for the scorer."
    )
    budget: Annotated[str, AfterValidator(_checked_duration)] | None = Field(
        default=None, description='The time to plan steps and cases for, as in "2h" or "45m".'
    )
    data: DataSettings | None = None
    split: SplitSettings = SplitSettings()
    train: TrainSettings = TrainSettings()
    teach: TeachSettings | None = None
    generate: GenerateSettings = GenerateSettings()
    arms: dict[str, ArmSettings] = Field(min_length=1)
    compare: CompareSettings = CompareSettings()
    gates: GateSettings = GateSettings()
    judge: JudgeSettings | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.folds == 1:
            raise ValueError("folds = 1 leaves nothing to train on; use 2 or more, or remove it")
        for name in (self.name, *self.arms):
            if not NAME.fullmatch(name):
                raise ValueError(f"the name '{name}' becomes a file name, so use only letters, digits, - and _")
        if len({name.casefold() for name in self.arms}) < len(self.arms):
            raise ValueError("two arms differ only in case, which a Mac's disk cannot tell apart; rename one")
        earlier: dict[str, ArmSettings] = {}
        for name, arm in self.arms.items():
            if other := arm.parent or arm.adapter_of:
                if other not in earlier or not earlier[other].adapted:
                    raise ValueError(f"arms.{name} names '{other}', which must be an earlier arm with an adapter")
                if (arm.model or self.model) != (earlier[other].model or self.model):
                    raise ValueError(f"arms.{name} uses the adapter of '{other}', so give both the same model")
            earlier[name] = arm
        if unknown := [name for name in self.compare.primary or () if name not in self.arms]:
            raise ValueError(f"compare.primary names '{unknown[0]}', but the arms are {', '.join(self.arms)}")
        return self

    @property
    def seconds(self) -> float:
        """The budget."""
        return _seconds(self.budget) if self.budget else math.inf


_STUDY_FIELDS: dict[str, Any] = {name: (table | None, None) for name, table in study_tables().items()}
_WithStudies = create_model("Recipe", __base__=Recipe, **_STUDY_FIELDS)


def load_recipe(path: Path | None, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """Read a recipe, or start from the defaults. `overrides` has dotted keys, as in {"train.steps": 60}."""
    table, overrides = read_toml(path) if path else {}, overrides or {}
    if path:
        table.setdefault("name", _name_of(path))
    table.setdefault("arms", {"base": {}, "tuned": {"train": True}})
    arms = table["arms"] if isinstance(table["arms"], dict) else {}
    for owner in (table, *arms.values()):
        model = owner.get("model") if isinstance(owner, dict) and "server" not in owner else None
        if path and isinstance(model, str) and (folder := path.parent / model).is_dir():
            owner["model"] = str(folder.resolve())
    for key, value in overrides.items():
        _override(table, key.split("."), value)
    common, teach = table.get("train", {}), table.get("teach")
    if isinstance(common, dict):
        table["train"] = common | _combinations(common)[0]
    table["teach"] = {} if teach is True else None if teach is False else teach
    # Before the arms inherit any mistake.
    data = validate(_WithStudies, table | {"arms": {"base": {}}, "compare": {}}, path, overrides).data
    if teach is None and data and _lacks_written_targets(data):
        table["teach"] = {}
    for arm in table["arms"].values() if isinstance(table["arms"], dict) else ():
        if isinstance(arm, dict):
            _inherit(arm, common, table["teach"])
            for changes in arm.get("sweep", ()):
                validate(Recipe, {"arms": {"base": {}}, "train": arm.get("train", {}) | changes}, path, overrides)
    return validate(_WithStudies, table, path, overrides)


def _lacks_written_targets(data: DataSettings) -> bool:
    """Whether there are only notes to go by, so that teaching is the default."""
    task = read_toml(data.task) if data.task and data.task.is_file() else None
    if task is None or not isinstance(requests := task.get("requests"), list):
        return bool(data.notes)
    return task.get("generated") is True or not any(isinstance(each, dict) and "reference" in each for each in requests)


def is_recipe(path: Path) -> bool:
    return path.suffix.lower() == ".toml" and not is_task(path)


def data_key(path: Path, rows_as: str) -> str | None:
    """The key of [data] that takes what lies at `path`, which is `rows_as` for rows. None for a recipe."""
    if path.suffix.lower() == ".toml":
        return None if is_recipe(path) else "task"
    return "notes" if is_notes_folder(path) else rows_as


def recipe_for(
    path: Path, overrides: Mapping[str, Any], rows_as: str = "cases", base: Path | None = None, *, grounded: bool = True
) -> Recipe:
    """The recipe at `path`; or, over the task, notes or rows there, the recipe `base` or else the default one."""
    key = data_key(path, rows_as)
    if not grounded and key != rows_as:
        raise HarnessError(f"{path}: --ungrounded goes with rows. In a recipe, give their source grounded = false.")
    if key is None:
        if base:
            raise HarnessError(f"{path}: is a recipe itself. Leave out --recipe.")
        return load_recipe(path, overrides)
    data = {"path": located(path), "grounded": grounded} if key == rows_as else located(path)
    return load_recipe(base, {"data": {key: data}} | ({} if base else {"name": _name_of(path)}) | dict(overrides))


def located(path: Path) -> Path:
    """A path from the command line, which a recipe must not take as relative to itself. '-' and hub names stay."""
    return path if str(path) == "-" or is_hub_name(path) else path.resolve()


def _name_of(path: Path) -> str:
    return "-".join(NAME.findall(path.absolute().stem)) or "recipe"


def _override(table: dict[str, Any], keys: list[str], value: object) -> None:
    key, *rest = keys
    if not rest and value is True and isinstance(table.get(key), dict):
        return  # A table says more than `true`.
    if not rest:
        table[key] = value
        for pair in ALTERNATIVES:
            if key in pair:
                table.pop(pair[1 - pair.index(key)], None)
        return
    if not isinstance(table.get(key), dict):
        table[key] = {}
    _override(table[key], rest, value)


def _inherit(arm: dict[str, Any], common: dict[str, Any], teach: dict[str, Any] | None) -> None:
    """Turn an arm's `train` and `teach`, each true or a table of overrides, into whole settings."""
    if "sweep" in arm:
        raise HarnessError("An arm has no key `sweep`. Sweep with lists, as in train = {rank = [8, 16]}.")
    own_teach = arm.pop("teach", None)
    own = arm.pop("train", own_teach not in (None, False))
    if own is False:
        return
    if own is not True and not isinstance(own, dict):
        arm["train"] = own  # For validation to refuse.
        return
    if own_teach is not False and (own_teach, teach) != (None, None):
        arm["teach"] = _merged(teach or {}, own_teach) if isinstance(own_teach, dict | bool | None) else own_teach
        common = _merged(TRAINING, common)
    train = _merged(common, own)
    candidates = _combinations(train)
    arm["train"] = train | candidates[0]
    if len(candidates) > 1:
        arm["sweep"] = candidates


def _merged(common: Mapping[str, Any], own: object) -> dict[str, Any]:
    own = own if isinstance(own, dict) else {}
    replaced = {key for pair in ALTERNATIVES if not own.keys().isdisjoint(pair) for key in pair}
    return {key: value for key, value in common.items() if key not in replaced} | own


def _combinations(train: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each combination of the values that are given as lists. `modules` takes a list of lists."""
    swept = {
        key: values
        for key, values in train.items()
        if isinstance(values, list) and values and (key != "modules" or isinstance(values[0], list))
    }
    if (count := math.prod(map(len, swept.values()))) > MOST_CANDIDATES:
        raise HarnessError(f"The lists under [train] make {count:,} combinations. Sweep at most {MOST_CANDIDATES}.")
    return [dict(zip(swept, values, strict=True)) for values in product(*swept.values())]
