"""Data B, concept questions. Their answers hold no figure, and rest on no input."""

from random import Random
from typing import Any

from harness.data.finance.sectors import Sector

MEANINGS = {
    "gross profit": "revenue less the cost of the goods sold",
    "operating margin": "operating income as a share of revenue",
    "net debt": "borrowings less cash and cash equivalents",
    "free cash flow": "operating cash flow less capital expenditure",
    "working capital": "current assets less current liabilities",
    "depreciation": "the spreading of a physical asset's cost over its useful life",
    "amortisation": "the spreading of an intangible asset's cost over its useful life",
    "goodwill": "the price paid for a business beyond the fair value of its net assets",
    "an impairment": "a write-down of an asset to the amount that can be recovered from it",
    "deferred revenue": "payment received for goods or services that are still to be delivered",
    "return on equity": "net income as a share of shareholders' equity",
    "the current ratio": "current assets divided by current liabilities",
    "interest cover": "operating income divided by interest expense",
    "inventory turnover": "the cost of goods sold divided by average inventory",
    "the payout ratio": "dividends as a share of net income",
    "dilution": "the fall in each holder's stake when new shares are issued",
    "liquidity": "the ability to pay bills as they come due",
    "a covenant": "a condition that a borrower promises its lenders to keep",
    "a provision": "a liability whose timing or amount is uncertain",
    "capital expenditure": "spending on assets that will serve for years",
    "organic growth": "growth that leaves out acquisitions, disposals and currency moves",
    "a backlog": "orders that have been signed but not yet fulfilled",
    "hedging": "taking a position that offsets the risk of another",
    "an accrual": "income or expense recorded before the cash moves",
}
QUESTIONS = (
    "What is {term}?",
    "Define {term}.",
    "The {company} mentions {term} in its accounts. What does that mean?",
    "Explain {term} to a new analyst who covers the {company}.",
    "How would the {company} define {term}?",
)


def concept(random: Random, sector: Sector, _: int) -> dict[str, Any]:
    term = random.choice(list(MEANINGS))
    return {
        "subtask": "concept",
        "instruction": "Answer in one sentence.",
        "input": random.choice(QUESTIONS).format(term=term, company=sector.company),
        "output": f"{term.capitalize()} is {MEANINGS[term]}.",
        "grounded": False,
    }
