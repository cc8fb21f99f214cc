"""The list of guards, and the `guards` table of an arm, which is made of their keys."""

from typing import Any, Self

from pydantic import create_model, model_validator

from harness.guards.confidence import Confidence
from harness.guards.contrastive import Contrastive
from harness.guards.grounded import Grounded
from harness.guards.guardrail import Guardrail
from harness.guards.protocol import Guard
from harness.guards.route import Route
from harness.guards.verify import Verify
from harness.settings import Settings

GUARDS: tuple[type[Guard], ...] = (Route, Guardrail, Contrastive, Grounded, Verify, Confidence)
"""Every guard. Each hook runs through them in this order."""

_FIELDS: dict[str, Any] = {key: (own.annotation, own) for guard in GUARDS for key, own in guard.model_fields.items()}
_Keys: Any = create_model("Keys", __base__=Settings, **_FIELDS)


class GuardSettings(_Keys):
    @model_validator(mode="after")
    def _tunes_a_guard_that_is_on(self) -> Self:
        for guard in GUARDS:
            if (changed := self._changed(guard)) and guard.switch() not in changed:
                raise ValueError(f"{next(iter(changed))} has no effect alone; add {guard.switch()} = true")
        return self

    def _changed(self, guard: type[Guard]) -> dict[str, Any]:
        return {key: value for key, own in guard.model_fields.items() if (value := getattr(self, key)) != own.default}

    @property
    def active(self) -> list[Guard]:
        """The guards that are on."""
        return [guard(**changed) for guard in GUARDS if (changed := self._changed(guard))]

    @property
    def names(self) -> list[str]:
        return [guard.name for guard in self.active]

    @property
    def consult_scorer(self) -> bool:
        return any(guard.consults_scorer for guard in self.active)

    @property
    def consult_base(self) -> bool:
        """Whether the base model's answers are used too, which only an arm with an adapter gains from."""
        return any(guard.consults_base for guard in self.active)

    @property
    def refusal_when_served(self) -> str | None:
        """Why these guards cannot work on a served model, if they cannot."""
        for guard in self.active:
            if guard.needs_logits or guard.consults_base:
                need = "the model's logits" if guard.needs_logits else "the base model beside the adapter"
                return (
                    f"the guard {guard.name} needs {need}, which a server does not give. Remove it, or use a local "
                    'model. A served model takes guardrail = true and verify = "withhold"'
                )
        return None
