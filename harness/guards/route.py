"""Routing: deliver the base model's answer where the adapter's is likely, or known, to be worse."""

from dataclasses import replace
from typing import Literal

from pydantic import Field

from harness.guards.protocol import Draft, Guard


class Route(Guard):
    route: Literal["off", "condition", "fallback"] = Field(
        default="off",
        description="Use the base model's answer for S0 inputs, or where the adapter's fails verification.",
    )

    @property
    def consults_scorer(self) -> bool:
        return self.route == "fallback"

    @property
    def consults_base(self) -> bool:
        return True

    def after(self, draft: Draft) -> Draft:
        if draft.base_answer and not self._rejects(draft):
            return replace(draft, trace=replace(draft.trace, answered_by="adapter"))
        base = draft.base_answer or draft
        return replace(base, trace=replace(base.trace, answered_by="base"))

    def _rejects(self, draft: Draft) -> bool:
        if self.route == "fallback":
            return bool(draft.verifier.faults(draft.text, draft.finish_reason))
        return draft.verifier.evidence.condition == "S0"
