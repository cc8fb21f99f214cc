"""Finance: targets with stock figures teach a model to invent amounts. Does other data buy competence without that?"""

from functools import partial

from harness.studies import Study
from harness.studies.finance.competence import competence_section, groups_section
from harness.studies.finance.generators import GENERATORS, generate

STUDY = Study(
    generators={name: partial(generate, name) for name in GENERATORS}, sections=[competence_section, groups_section]
)
