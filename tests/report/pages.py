"""What the tests of the page do in a browser."""

import json
from pathlib import Path

from harness.experiment.judging import compare_files
from tests.report.arms import rows, save

HOSTILE = '</script><!--<script><img src=x onerror="document.title=1">{{ 7 * 7 }}\'"&#?=%+'
LOOP = "The harbour supplies the meadow. " * 12
PHONE, DESKTOP = {"width": 390, "height": 844}, {"width": 1280, "height": 720}
IN_SIGHT = """(node) => {
  const box = node.getClientRects()[0];
  return node.contains(document.elementFromPoint(box.left + box.width / 2, box.top + box.height / 2));
}"""


def files(**arms):
    return compare_files([save(f"{name}.jsonl", own) for name, own in arms.items()])


def saying(*outputs, base=None):
    """Rows that have these answers, in order."""
    return [row | {"output": output} for row, output in zip(base or rows(cases=1), outputs, strict=False)]


def shows(page, case, matches=""):
    """Wait for a case and a count, since a link or the Back button takes effect a moment later."""
    page.wait_for_function(
        "([id, count]) => document.querySelector('#case h3 bdi')?.textContent === id"
        " && document.getElementById('matches').textContent.startsWith(count)",
        arg=[case, matches],
    )


def in_sight(page, selector):
    return page.locator(selector).first.evaluate(IN_SIGHT)


def press(page, keys):
    for key in keys:
        page.keyboard.press(key)


def export(page, path="labels.jsonl"):
    with page.expect_download() as download:
        page.click("#export")
    download.value.save_as(path)
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]
