"""Collect everything that is wrong with an input, so that one message lists it all."""

from collections.abc import Sequence

from harness.data.case import Case
from harness.errors import HarnessError
from harness.wording import counted

SHOWN = 200


class Problems:
    def __init__(self) -> None:
        self._places: dict[str, list[str]] = {}

    def __bool__(self) -> bool:
        return bool(self._places)

    def add(self, place: str, message: str) -> None:
        self._places.setdefault(message, []).append(place)

    def raise_any(self) -> None:
        """Raise one error, with a line for each place, or one for all where many share a problem."""
        lines = []
        for message, places in self._places.items():
            if len(places) > 10:
                lines.append(f"{places[0]}: {message} The same at {name_places(places[1:], SHOWN)}.")
            else:
                lines += [f"{place}: {message}" for place in places]
        if len(lines) > SHOWN:
            lines[SHOWN:] = [f"... and {len(lines) - SHOWN:,} more."]
        if lines:
            raise HarnessError("\n".join(lines))


def name_places(places: Sequence[str], limit: int = 10) -> str:
    """Shorten FILE:LINE places to 'a.jsonl:1-3, 7, b.jsonl:2', naming at most `limit` stretches."""
    stretches: list[list[tuple[str, str]]] = []
    for place in places:
        file, _, line = place.rpartition(":")
        if not line.isdecimal():
            stretches.append([(place, "")])
        elif stretches and stretches[-1][-1] == (file, str(int(line) - 1)):
            stretches[-1].append((file, line))
        else:
            stretches.append([(file, line)])
    names, previous = [], None
    for stretch in stretches[:limit]:
        file, first = stretch[0]
        lines = first if len(stretch) == 1 else f"{first}-{stretch[-1][1]}"
        names.append(file if not first else lines if file == previous else f"{file}:{lines}")
        previous = file
    rest = sum(map(len, stretches[limit:]))
    return ", ".join(names) + (f" and {rest:,} more" if rest else "")


def about(what: str, cases: Sequence[Case]) -> str:
    """A sentence that says something of some rows, and where they are."""
    return f"{what}: {counted(len(cases), 'row')}, at {name_places([case.place for case in cases])}."
