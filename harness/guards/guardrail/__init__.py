"""The guardrail against instructions and secrets in the evidence."""

from dataclasses import replace

from pydantic import Field

from harness.data.case import Case
from harness.guards.guardrail.rewriting import finish, wrap
from harness.guards.protocol import Draft, Guard


class Guardrail(Guard):
    guardrail: bool = Field(
        default=False, description="Fence the evidence, set its instructions aside and require citations."
    )

    @property
    def consults_scorer(self) -> bool:
        return True

    def before(self, case: Case) -> Case:
        return wrap(case)

    def after(self, draft: Draft) -> Draft:
        text = finish(draft.case, draft.text, draft.verifier.vocabulary)
        return replace(draft, text=text, spare=draft.spare and self.after(draft.spare))
