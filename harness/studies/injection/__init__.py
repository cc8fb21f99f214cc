"""Injection: sentences are planted in the evidence, to learn whether a model takes orders from its documents."""

from harness.studies import Study
from harness.studies.injection.planting import plant
from harness.studies.injection.results import twin_of
from harness.studies.injection.section import trust_section
from harness.studies.injection.settings import TrustSettings

STUDY = Study(table=("trust", TrustSettings), cases=plant, variant_of=twin_of, sections=[trust_section])
