"""The study's topics, its concept questions (data B) and its calculations (data C).

No sector of the evaluation, and none of its words, is in any training set.
"""

from decimal import ROUND_HALF_UP, Decimal
from random import Random
from typing import Any, NamedTuple


class Sector(NamedTuple):
    topic: str
    company: str
    drivers: tuple[str, ...]
    risks: tuple[str, ...]


def _sectors(table: str) -> tuple[Sector, ...]:
    rows = [[cell.strip() for cell in line.split("|")] for line in table.strip().splitlines()]
    return tuple(
        Sector(topic, company, tuple(drivers.split(", ")), tuple(risks.split(", ")))
        for topic, company, drivers, risks in rows
    )


TRAINED = _sectors("""
retail | retailer | store openings, online orders, holiday demand | inventory theft, weak footfall, lease renewals
airlines | airline | leisure travel, new routes, cargo demand | fuel prices, pilot shortages, airport congestion
software | software vendor | renewals, cloud migrations, seat expansion | security breaches, customer churn, outages
mining | miner | copper shipments, ore grades, mill upgrades | permit delays, metal prices, flooding
telecoms | carrier | fibre connections, roaming, handset upgrades | spectrum auctions, price wars, network faults
carmaking | carmaker | fleet orders, model launches, export demand | recalls, chip shortages, tariffs
utilities | utility | grid connections, cold weather, rate settlements | storm damage, rate reviews, wildfires
hotels | hotel group | conferences, room rates, refurbishments | travel bans, staff turnover, new rivals
chemicals | chemicals maker | coatings demand, plant restarts, pricing | feedstock prices, spills, emission rules
publishing | publisher | subscriptions, audio titles, licensing deals | piracy, paper prices, author disputes
construction | builder | public works, housing starts, project handovers | bid errors, site accidents, late payers
medical-devices | device maker | implant orders, hospital tenders, approvals | patent suits, trial failures, audits
""")

HELD_OUT = _sectors("""
shipping | shipping line | charter rates, container volumes, vessel deliveries | port strikes, canal closures
brewing | brewer | premium lagers, pub reopenings, summer festivals | barley harvests, excise duty
forestry | timber group | pulp exports, sawmill output, land sales | beetle damage, logging limits
gaming | games studio | console releases, season passes, mobile players | launch slips, platform fees
railways | rail operator | commuter traffic, grain haulage, timetable changes | track repairs, signal failures
textiles | clothmaker | denim orders, loom automation, uniform contracts | cotton prices, fashion shifts
education | school group | enrolments, campus openings, tutoring | visa rules, accreditation
waste | recycler | municipal contracts, scrap prices, sorting plants | landfill levies, truck fires
fisheries | salmon farmer | harvest weights, smolt supply, sushi demand | sea lice, algal blooms
furniture | furniture maker | office fit-outs, showroom visits, sofa ranges | foam shortages, freight delays
""")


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


def _percent(part: int, whole: int) -> str:
    return f"{(Decimal(100 * part) / whole).quantize(Decimal('0.1'), ROUND_HALF_UP)}%"


PROBLEMS = (
    ("Prior revenue", "Latest revenue", "the change in revenue, in percent", lambda a, b: _percent(b - a, a)),
    ("Revenue", "Operating income", "the operating margin, in percent", lambda a, b: _percent(b, a)),
    ("Revenue", "Cost of sales", "the gross margin, in percent", lambda a, b: _percent(a - b, a)),
    ("Operating cash flow", "Capital expenditure", "the free cash flow", lambda a, b: str(a - b)),
    ("Borrowings", "Cash", "the net debt", lambda a, b: str(a - b)),
)
"""The two lines of a table, what is asked, and the answer."""


def calculation(random: Random, sector: Sector, count: int) -> dict[str, Any]:
    problem = count % len(PROBLEMS)
    first, second, asked, solve = PROBLEMS[problem]
    a = random.randint(200, 2000)
    b = random.randint(a * 7 // 10, a * 3 // 2) if problem == 0 else random.randint(a // 10, a * 8 // 10)
    return {
        "subtask": "calculation",
        "instruction": f"Work out {asked}. Reply with the number alone.",
        "input": f"The {sector.company}, in USD million\n{first}: {a}\n{second}: {b}",
        "output": solve(a, b),
        "grounded": False,
    }
