"""The one error that users are meant to see."""


class HarnessError(Exception):
    """Bad input or a machine that cannot do the job. The message names the place, the cause and the remedy."""
