"""Lay out a workspace from the samples that ship with the package."""

import json
import re
from pathlib import Path

from harness.files import atomic

_PACKAGE = Path(__file__).parents[1]
SAMPLES = _PACKAGE / "samples" if (_PACKAGE / "samples").is_dir() else _PACKAGE.parent
"""A wheel carries vault/ and prompts/ inside the package; in a checkout they lie beside it."""
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FIRST_DEMO = "drug"


def demos() -> list[str]:
    return sorted(path.stem.removeprefix("demo-") for path in (SAMPLES / "prompts" / "recipes").glob("demo-*.toml"))


def lay_out(folder: Path, extra: dict[str, str]) -> None:
    """Copy the samples and write the `extra` files, by name. A file that is already there stays as it is."""
    samples = [path for part in ("vault", "prompts") for path in (SAMPLES / part).rglob("*") if path.is_file()]
    files = {path.relative_to(SAMPLES): path.read_bytes() for path in samples}
    for name, content in (files | {Path(name): text.encode() for name, text in extra.items()}).items():
        if not (folder / name).exists():
            with atomic(folder / name, durable=False) as file:
                file.write(content)


def starter_recipe(model: str) -> str:
    """The sample recipe, as it reads from the top of a workspace."""
    text = (SAMPLES / "prompts" / "recipes" / "drug-en.toml").read_text("utf-8")
    text = text.replace('"../../', '"').replace('"../tasks/', '"prompts/tasks/')
    return re.sub(r'(?m)^model = ".*"', lambda _: f"model = {json.dumps(model, ensure_ascii=False)}", text)
