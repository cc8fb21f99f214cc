"""Imports point one way."""

import ast
from pathlib import Path

import harness

LAYERS = [
    {"errors", "files", "settings", "runs", "progress", "cache"},
    {"scoring"},
    {
        "data",
        "backends",
        "synthesis",
        "adapters",
        "stats",
        "training",
        "generation",
        "guards",
        "report",
        "audit",
        "studies",
    },
    {"experiment"},
    {"__init__"},
    {"cli", "__main__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
PACKAGE = Path(harness.__file__).parent


def imports():
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else [node.module]
                yield from ((path.relative_to(PACKAGE).with_suffix("").parts, name.split(".")) for name in names)


def test_no_module_imports_from_a_layer_above():
    inner = [(owner, name) for owner, name in imports() if name[0] == "harness"]
    assert not [(owner, name) for owner, name in inner if LEVEL[[*name, "__init__"][1]] > LEVEL[owner[0]]]


def test_tensor_libraries_stay_in_their_backend():
    homes = {"mlx": "mlx", "mlx_lm": "mlx", "torch": "torch", "peft": "torch", "bitsandbytes": "torch"}
    assert not [owner for owner, name in imports() if name[0] in homes and owner[:2] != ("backends", homes[name[0]])]
