"""A comparison in the terminal: the tables, and the verdict last, where the eye ends."""

from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as Grid
from rich.text import Text

from harness.progress import printable
from harness.report.tables import GATE_TERMS, main_tables
from harness.stats.comparison import Comparison
from harness.stats.sections import Table

COLOURS = {"generalises": "green", "promising": "cyan", "worse": "red", "says-less": "yellow", "seen-only": "yellow"}


def show_comparison(comparison: Comparison, *, gates: bool = False) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 1000
    for table in main_tables(comparison, gates=gates):
        show_table(console, table)
    if comparison.paired and not gates:  # The verdict names gates even where their table is not shown.
        console.print(_text(GATE_TERMS, "dim"), end="\n\n")
    if comparison.pairs:
        pair, verdict = comparison.pairs[0], comparison.verdicts[0]
        name = (verdict.name, f"bold {COLOURS.get(verdict.name, '')}")
        console.print(Text.assemble("Verdict: ", name, _text(f" ({pair.tuned.name} against {pair.base.name})")))
        console.print(_text(verdict.why))
        console.print(_text(f"Next: {verdict.next_step}"))
    elif comparison.paired:
        console.print(_text(f"One arm, so there is no comparison and no verdict. {comparison.readiness}"))
    for caveat in comparison.caveats:
        console.print(_text(f"Note: {caveat}", "dim"))


def show_table(console: Console, table: Table) -> None:
    columns = [
        Column(_text(name), justify="left" if index < table.labels else "right", overflow="fold")
        for index, name in enumerate(table.header)
    ]
    grid = Grid(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in table.rows:
        grid.add_row(*(_text(cell, "bold red" if cell == "FAIL" else "") for cell in row))
    console.print(_text(table.title, "bold"))
    console.print(grid)
    if table.note:
        console.print(_text(table.note, "dim"))
    console.print()


def _text(text: str, style: str = "") -> Text:
    """Users' text, in which neither markup nor escape codes act."""
    return Text(printable(text.replace("\n", " ")), style)
