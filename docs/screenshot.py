"""Take docs/report.png from the page of a run: python docs/screenshot.py RUN"""

import shutil
from pathlib import Path

import click
from playwright.sync_api import sync_playwright

from harness.experiment.judging import PAGE


@click.command()
@click.argument("run", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--address", default="", help="What to show, as in '#cases?kind=citation'. [default: the first screen]")
@click.option("--out", type=click.Path(path_type=Path), default=Path(__file__).with_name("report.png"))
def main(run: Path, address: str, out: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.goto((run / PAGE).absolute().as_uri() + address)
        page.wait_for_selector("#case > *")
        verdict = page.locator("#verdict").bounding_box()
        if verdict and not address:
            page.set_viewport_size({"width": 1280, "height": round(verdict["y"] + verdict["height"]) + 20})
        page.screenshot(path=out)


if __name__ == "__main__":
    main()
