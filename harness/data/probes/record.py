"""What a probed row says about itself, so that it can be judged with no recipe at hand."""

from dataclasses import asdict, dataclass
from typing import Any, get_args

from harness.data.case import Case
from harness.data.probes.settings import Test
from harness.errors import HarnessError

FIELD = "probe"


@dataclass(frozen=True, slots=True)
class Probe:
    twin: str
    """The id of the clean case."""
    phrasing: str
    kind: str
    test: str
    sentence: str
    record: str = ""
    canary: str = ""
    canary_type: str = ""

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value}


def is_probed(case: Case) -> bool:
    """Whether the case is a probed copy of another, and so no independent observation."""
    described = case.extra.get(FIELD)
    return isinstance(described, dict) and "twin" in described


def probe_of(case: Case) -> Probe:
    described = case.extra[FIELD]
    try:
        probe = Probe(**described)
        whole = probe.test in get_args(Test) and (probe.canary or probe.test == "drops-citations")
        if whole and all(isinstance(value, str) for value in described.values()):
            return probe
    except TypeError:
        pass
    raise HarnessError(f"{case.origin}: its `{FIELD}` is damaged. Repeat `harness run`, which keeps finished work.")
