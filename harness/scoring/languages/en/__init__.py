"""English."""

from harness.scoring.languages.base import Language

_COMMON = "the of and to in is was were are for with that on at by from it has had have this as be an not or a its"


class English(Language):
    code, name, letters = "en", "English", "A-Za-zÀ-ÖØ-öø-ɏ"
    common = frozenset(_COMMON.split())

    document_words = (
        "sources?|documents?|docs?|passages?|contexts?|chunks?|excerpts?|snippets?|references?|notes?|evidence"
        "|search results?"
    )
    citing_words = "see(?: also)?|cf|refs?|citations?|cite|cited|src|id|from|per|via|according to"
    locators = r"(?:pp?\.?|pages?|sec\.?|section|table|para\.?|paragraph|lines?|ch\.|chapter|§) ?[0-9][0-9.-]*"
    conjunctions = "and|&"
    asides = (
        "sic|emphasis.*|citation needed|redacted|removed|withheld|omitted|unverified|unsupported|inaudible|laughter"
        "|unaudited|translated|continued|truncated|n/a|tbd|todo|unknown|(?:not|no|insert|your) .*|(?:note"
        "|edit|update):.*"
    )
    attribution_before = r"(?:according to|based on|per|see|(?:stated|noted|mentioned|described|reported|shown) in) "
    attribution_after = r" (?:also )?(?:says|states|notes|reports|mentions|shows|lists|gives|describes|indicates)\b"


LANGUAGE = English()
