"""The scorer: text in, findings out. It is deterministic and needs no model."""

from harness.scoring.checks.form import is_looping
from harness.scoring.findings import FAULTS, FORM, KINDS, OFF_TASK, OUTCOMES, Check, Kind, Score, Span, Statement
from harness.scoring.languages import language_of
from harness.scoring.match.evidence import Evidence, read_evidence
from harness.scoring.parse.citations import Citation, find_citations, strip_citations
from harness.scoring.parse.documents import Document, header_end, read_documents
from harness.scoring.parse.quantity import Quantity
from harness.scoring.parse.text import split_sentences
from harness.scoring.scorer import condition, read_quantities, score_text, supporting_document
from harness.scoring.templates import Template, find_templates, readings
from harness.scoring.vocabulary import Vocabulary, load_vocabulary

__all__ = [
    "FAULTS",
    "FORM",
    "KINDS",
    "OFF_TASK",
    "OUTCOMES",
    "Check",
    "Citation",
    "Document",
    "Evidence",
    "Kind",
    "Quantity",
    "Score",
    "Span",
    "Statement",
    "Template",
    "Vocabulary",
    "condition",
    "find_citations",
    "find_templates",
    "header_end",
    "is_looping",
    "language_of",
    "load_vocabulary",
    "read_documents",
    "read_evidence",
    "read_quantities",
    "readings",
    "score_text",
    "split_sentences",
    "strip_citations",
    "supporting_document",
]
