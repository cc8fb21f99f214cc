"""Put each trained arm's verdict and rates on its adapters' model cards."""

from collections.abc import Mapping

from harness.adapters.card import Evaluation, Result, write_card
from harness.experiment.arms import Adapters
from harness.intervals import rate_of
from harness.stats.comparison import Comparison
from harness.stats.pairs import Pair
from harness.wording import counted

SPLITS = {"unseen": "on topics that it never saw", "seen": "on its training topics", "unlabelled": "with no holdout"}
OUTCOMES = {"faulty": "with a grounding fault", "off-task": "with none, but off-task", "usable": "that are usable"}


def write_cards(comparison: Comparison, arms: Mapping[str, Adapters]) -> None:
    judged = {pair.tuned.name: at for at, pair in reversed(list(enumerate(comparison.pairs)))}
    for name, adapters in arms.items():
        verdict = comparison.verdicts[judged[name]].name if name in judged else None
        evaluation = _evaluation(comparison.pairs[judged[name]]) if name in judged else None
        for trained in adapters.values():
            write_card(trained.adapter.folder, verdict, evaluation, trained.rows)


def _evaluation(pair: Pair) -> Evaluation:
    """Counts and fixed words only: a caveat of the report can quote a topic or an answer."""
    results = []
    for split in (split for split in SPLITS if split in pair.splits):
        for outcome, measure in OUTCOMES.items():
            base, tuned = (rate_of(one.share(outcome) for one in tally.results) for tally in pair.tallies(split))
            if base and tuned:
                results.append(Result(SPLITS[split], measure, base, tuned))
    record, limits = pair.tuned.record, []
    if unseen := pair.tuned.tally.splits.get("unseen"):
        topics = counted(len(unseen.topics), "topic")
        limits.append(f"The unseen cases span {topics}. The intervals take the cases of a topic for independent.")
    if len(record.trainings) > 1:
        limits.append(f"The rates are those of {len(record.trainings)} adapters trained alike, of which this is one.")
    if record.guards:
        limits.append(
            f"The rates were measured under guards that are no part of these files: {', '.join(record.guards)}."
        )
    return Evaluation(pair.base.name, results, limits)
