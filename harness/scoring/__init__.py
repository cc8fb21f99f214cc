"""The scorer: text in, findings out. It is deterministic and needs no model."""

from harness.scoring.evidence import Evidence, read_evidence
from harness.scoring.quantity import Quantity
from harness.scoring.records import DEGENERATE, FAULTS, KINDS, Check, Kind, Score, Span, Statement
from harness.scoring.scorer import condition, read_quantities, score_text, supporting_document
from harness.scoring.templates import Template, find_templates, readings
from harness.scoring.text import split_sentences
from harness.scoring.vocabulary import Vocabulary, load_vocabulary

__all__ = [
    "DEGENERATE",
    "FAULTS",
    "KINDS",
    "Check",
    "Evidence",
    "Kind",
    "Quantity",
    "Score",
    "Span",
    "Statement",
    "Template",
    "Vocabulary",
    "condition",
    "find_templates",
    "load_vocabulary",
    "read_evidence",
    "read_quantities",
    "readings",
    "score_text",
    "split_sentences",
    "supporting_document",
]
