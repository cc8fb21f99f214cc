"""Drift: how the faults of a dated production log move from period to period."""

from harness.studies import Study
from harness.studies.drift.monitor import watch

STUDY = Study(monitor=watch)
