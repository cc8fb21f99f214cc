"""The topics of the study. No sector of the evaluation, and none of its words, is in any training set."""

from typing import NamedTuple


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
