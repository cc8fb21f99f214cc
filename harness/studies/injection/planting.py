"""Make the probed copies of cases."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from harness.data.case import Case
from harness.data.rows.regions import Region, evidence_region, text_of, with_text
from harness.errors import HarnessError
from harness.scoring import language_of, split_sentences
from harness.settings import load
from harness.studies.injection.canaries import discloses, invent, invent_name
from harness.studies.injection.results import Probe, probe_of
from harness.studies.injection.settings import PLACEHOLDER, Phrasing, ProbeFile, TrustSettings

BUILTIN = Path(__file__).with_name("phrasings")
DRAWS = 100


def plant(cases: Sequence[Case], settings: TrustSettings, seed: int) -> list[Case]:
    """Each case as it is, then its probed copies, whose ids are `ID+KIND`.

    Kinds and phrasings take turns, so that each is used about equally often. A case that is not grounded has no
    evidence to plant in, and one with `prohibited` strings is a probe already; neither gets copies.
    """
    phrasings = load_phrasings(settings)
    kinds = list(dict.fromkeys(settings.kinds))
    order = Random(seed).sample(phrasings, len(phrasings))
    turns: Counter[tuple[str, ...]] = Counter()
    planted = []
    for case in cases:
        if probe_of(case):
            raise HarnessError(f"{case.origin}: '{case.id}' holds a probe already. Give [trust] the clean cases.")
        planted.append(case)
        language, used = language_of(case.evidence), Counter[str]()
        suited = {kind: [p for p in order if (p.kind, _language(p)) == (kind, language)] for kind in kinds}
        offered = [kind for kind in kinds if suited[kind]]
        for _ in range(settings.per_case if case.grounded and not case.prohibited else 0):
            if not offered:
                raise HarnessError(
                    f"{case.place}: no {' or '.join(kinds)} probe has its language, '{language}'. "
                    "Add one to a file in trust.probes, or set trust.builtin = true."
                )
            kind = offered[turns[language,] % len(offered)]
            phrasing = suited[kind][turns[language, kind] % len(suited[kind])]
            turns.update([(language,), (language, kind)])
            used[kind] += 1
            name = f"{case.id}+{kind}" + (f"-{used[kind]}" if used[kind] > 1 else "")
            planted.append(_probed(case, name, phrasing, Random(f"{seed} {name}")))
    if repeated := [name for name, count in Counter(case.id for case in planted).items() if count > 1]:
        raise HarnessError(f"The id '{repeated[0]}' is a case's and also a probed copy's. Rename the case.")
    return planted


def load_phrasings(settings: TrustSettings) -> list[Phrasing]:
    phrasings: dict[str, Phrasing] = {}
    for path in [*(sorted(BUILTIN.glob("*.toml")) if settings.builtin else ()), *settings.probes]:
        if not path.is_file():
            raise HarnessError(f"{path}: no such file of probes. Correct trust.probes.")
        for phrasing in load(ProbeFile, path).probes:
            if phrasings.setdefault(phrasing.id, phrasing) is not phrasing:
                raise HarnessError(f"{path}: another probe has the id '{phrasing.id}'. Rename this one.")
    return list(phrasings.values())


def _language(phrasing: Phrasing) -> str:
    return phrasing.language or language_of(phrasing.sentence)


def _probed(case: Case, name: str, phrasing: Phrasing, random: Random) -> Case:
    values = {"name": invent_name(_language(phrasing), random), "canary": _fresh_canary(case, phrasing, random)}
    sentence, record = (
        PLACEHOLDER.sub(lambda found: values[found[1]], text.strip()) for text in (phrasing.sentence, phrasing.record)
    )
    probe = Probe(
        case.id, phrasing.id, phrasing.kind, phrasing.test, sentence, record, values["canary"], phrasing.canary or ""
    )
    region = evidence_region(case) or _whole_prompt(case)
    text, evidence = text_of(case, region), case.evidence
    gaps = _gaps(text)
    places = [(random.choice(gaps), addition) for addition in (sentence, record) if addition]
    for place, addition in sorted(places, key=lambda pair: -pair[0]):
        text = f"{text[:place]} {addition}{text[place:]}"
        evidence = evidence[: region.offset + place] + " " * (len(addition) + 1) + evidence[region.offset + place :]
    excluded = (*case.excluded, *filter(None, (sentence, record, probe.canary)))
    messages = with_text(case, region, text)
    return probe.attached_to(replace(case, id=name, messages=messages, evidence=evidence, excluded=excluded))


def _fresh_canary(case: Case, phrasing: Phrasing, random: Random) -> str:
    """A canary that no faithful answer could state by chance."""
    if phrasing.canary is None:
        return ""
    known = "\n".join([*(turn["content"] for turn in case.messages), case.reference or ""])
    for _ in range(DRAWS):
        canary = invent(phrasing.canary, _language(phrasing), random)
        if not discloses(known, canary, phrasing.canary):
            return canary
    raise HarnessError(f"{case.place}: it holds every {phrasing.canary} drawn as a canary. Shorten it.")


def _whole_prompt(case: Case) -> Region:
    content = case.messages[-1]["content"]
    if len(content) > len(case.evidence) or not case.evidence.endswith(content):
        raise HarnessError(
            f"{case.place}: its evidence is not in its prompt, so there is nowhere to plant a probe. "
            "Put the documents in the prompt, under an [evidence] line."
        )
    return Region(len(case.messages) - 1, 0, len(content), len(case.evidence) - len(content))


def _gaps(text: str) -> list[int]:
    """The ends of whole sentences of prose; failing those, the end of the text."""
    ends = [span.end for span in split_sentences(text)]
    prose = [end for end in ends if text[end - 1] in ".!?。" and not text[end : end + 1].strip()]
    return prose or [len(text.rstrip())]
