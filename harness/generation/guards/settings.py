"""An arm's [guards] table."""

from harness.settings import Settings


class GuardSettings(Settings):
    @property
    def names(self) -> list[str]:
        """The guards that are on."""
        return []

    @property
    def consult_scorer(self) -> bool:
        return False
