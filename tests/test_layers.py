"""Imports point one way, never in a circle, and the core does not know the studies."""

import ast
import shutil
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import harness
from harness.files import write_rows

LAYERS = [
    {"errors", "sequences"},
    {"files", "settings", "runs", "progress", "cache", "intervals", "wording", "distributed", "notebook"},
    {"scoring"},
    {"data"},
    {"backends"},
    {"adapters"},
    {"stats", "training", "generation"},
    {"guards"},
    {"audit", "synthesis"},
    {"report"},
    {"studies"},
    {"experiment"},
    {"__init__", "api"},
    {"cli", "__main__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
PACKAGE = Path(harness.__file__).parent
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imported(path):
    """Every module that a file imports, inside functions and for type checking too."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (name if (name := f"{node.module}.{a.name}") in MODULES else node.module for a in node.names)


IMPORTS = {module: set(imported(path)) for module, path in MODULES.items()}
INNER = [(owner, name) for owner, names in IMPORTS.items() for name in names if name in MODULES]


def level(module):
    return LEVEL[[*module.split("."), "__init__"][1]]


def test_no_module_imports_from_a_layer_above():
    assert [(owner, name) for owner, name in INNER if level(name) > level(owner)] == []


def test_there_is_no_import_cycle():
    assert set(TopologicalSorter(IMPORTS).static_order()) >= set(MODULES)


def test_only_a_study_imports_its_own_modules():
    def study(module):
        return module.split(".")[2] if module.startswith("harness.studies.") else None

    assert [(owner, name) for owner, name in INNER if study(name) and study(name) != study(owner)] == []
    outside = {owner for owner, name in INNER if name == "harness.studies" and not study(owner)}
    assert outside == {"harness.experiment.studies"}


def test_tensor_libraries_stay_in_their_backend():
    homes = {"mlx": "mlx", "mlx_lm": "mlx", "torch": "torch", "peft": "torch", "bitsandbytes": "torch"}
    uses = [(owner, homes.get(name.partition(".")[0])) for owner, names in IMPORTS.items() for name in names]
    assert [owner for owner, home in uses if home and not owner.startswith(f"harness.backends.{home}")] == []


@pytest.mark.parametrize("study", [path.parent.name for path in PACKAGE.glob("studies/*/__init__.py")])
def test_deleting_a_study_leaves_the_rest_working(study, depot_rows):
    shutil.copytree(PACKAGE, "harness")
    shutil.rmtree(Path("harness/studies", study))
    write_rows(Path("arm.jsonl"), depot_rows)
    subprocess.run([sys.executable, "-m", "harness", "report", "arm.jsonl", "arm.jsonl"], check=True)
    assert "Verdict" in Path("report.html").read_text("utf-8")
