"""A recipe's [generate] table. Decoding is greedy; there is no setting that samples."""

from pydantic import Field

from harness.settings import Settings


class GenerateSettings(Settings):
    max_tokens: int = Field(default=1024, ge=1, description="The longest answer.")
    batch_size: int = Field(
        default=32, ge=1, description="Cases decoded together; lowered to fit the machine's memory."
    )
    drafts: bool = Field(default=True, description="Guess tokens from the evidence and verify several in one pass.")
