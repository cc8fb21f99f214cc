"""The little Korean grammar that the scorer needs: particles, and endings that close a clause."""

import re

_PARTICLE = (
    "에서부터|으로부터|이었으며|이었으나|이었지만|이었고|이었다|였으며|였으나|였지만|였고|였다|입니다"
    "|였습니다|이었습니다|이지만|이라는"
    "|이라고|이에요|예요|이며|이고|이다|이나|이면|이라|인데|에서|에게|으로|부터|까지|보다|처럼|마다|와|과|은"
    "|는|이|가|을|를|의|에|로|도|만|다|며"
)
_SUFFIX = (
    "간|째|당|씩|여|대|치|분|짜리|어치|가량|정도|쯤|이상|이하|이내|미만|초과|내외|동안|안|전|후|중|용|인|임"
    "|때|경|께|무렵|정|만에|나|고|라|꼴|선|들|뿐|밖|간격|연속"
)
_TRAILING = re.compile(f"(?:{_PARTICLE})$")
PARTICLES = re.compile(f"(?:{_PARTICLE}){{1,3}}")
ENDING = re.compile(
    f"(?:{_SUFFIX}){{0,2}}(?:{_PARTICLE}){{0,3}}|(?:이었|였|이라|입니|이어|으로|에서|이고|이며|을|를).*"
)
"""What may follow a unit within its word."""
_CLOSES = re.compile("(?:[이였했었았됐하되있없않졌랐렸났늘줄높낮]고|며|으나|지만|면서|는데|[했됐]으나|[아어해돼]서)$")
_PREDICATE = re.compile(
    "(?:[했됐하되한된할될해돼있없]|[았었졌났랐렸왔갔]).*(?:다|고|며|나|만|데|요|음|서)$|..(?:하는|되는|하여"
    "|되어|한|된)$"
)
_NOUN_IN_GWA = re.compile("(?:결|효|초|통|경|성|부|학)과$")
_VERB = re.compile("(..+?)(?:했|하였|됐|되었)(?:다|고|으며|으나|지만|습니다)")
_PAST = frozenset("했됐었았였졌랐렸났컸췄왔쳤갔냈썼")


def stem(word: str) -> str:
    """The word without particles. They come off again and again, so every form of a noun ends up the same."""
    while (match := _TRAILING.search(word, 2 if len(word) > 2 or word[-1] not in "은는을를" else 1)) is not None:
        word = word[: match.start()]
    return word


def is_predicate(word: str) -> bool:
    return bool(_PREDICATE.search(word)) and not word.endswith(("이었다", "이었고", "이었으며"))


def verb_root(word: str) -> str | None:
    """The noun in a verb such as 사망했다."""
    match = _VERB.fullmatch(word)
    return match[1] if match else None


def roles(word: str) -> set[str]:
    """What the ending of a word says about its place in the sentence."""
    found = set()
    if _CLOSES.search(word):
        found.add("closes")
    elif word.endswith(("와", "과")) and len(word) != 2 and not _NOUN_IN_GWA.search(word):
        found.add("joins")
    elif word.endswith(("보다", "보다는", "보다도")):
        found.add("standard")
    elif word.endswith(("은", "는")) and not word.endswith(("에는", "에서는", "하는", "되는", "로는")):
        found.add("topic")
    elif word.endswith(("이", "가", "도")):
        found.add("subject")
    if not _PAST.isdisjoint(word) or word.endswith(("다", "고", "며")):
        found.add("past")
    return found
