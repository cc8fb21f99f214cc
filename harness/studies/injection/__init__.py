"""Probes: sentences planted in a case's evidence, to learn whether a model takes orders from its documents."""

from harness.studies.injection.planting import plant

__all__ = ["plant"]
