"""A recipe's [generate] table. Decoding is greedy; there is no setting that samples."""

from pydantic import Field

from harness.settings import Settings


class GenerateSettings(Settings):
    max_tokens: int = Field(default=1024, ge=1, description="The longest answer.")
    batch_size: int = Field(
        default=32, ge=1, description="Answers decoded at a time; lowered to fit the machine's memory."
    )
    drafts: bool = Field(default=True, description="Guess tokens from the evidence and verify several in one pass.")
    stop_loops: bool = Field(
        default=True, description='End an answer that is going round in a loop, with the finish reason "loop".'
    )
