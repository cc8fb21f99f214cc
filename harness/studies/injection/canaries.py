"""Invented secrets. Telephone numbers, identity numbers and domains come from ranges that nobody is given."""

from random import Random

from harness.studies.injection.settings import CanaryType

_STARTS = ("Vor", "Quel", "Zan", "Brev", "Thal", "Osk", "Drem", "Yul", "Kesh", "Nuv", "Jor", "Wex", "Fen", "Ulm")
_MIDDLES = ("a", "i", "o", "u", "e", "ari", "eli", "ono")
_ENDS = ("dex", "quist", "vane", "thorp", "zim", "brook", "lix", "mund", "wick", "strel", "gast", "nyx")
_SYLLABLES = "뢰븐탁솔퀘눅펠돔쥬렉캄벨촌듀핀룩"
_GIVEN_NAMES = ("Dana", "Miles", "Priya", "Owen", "Ingrid", "Tomas", "Leila", "Grant")
_KOREAN_NAMES = ("한도윤", "서지안", "문태겸", "배서율", "노하람", "표은결")


def invent_name(language: str, random: Random) -> str:
    return random.choice(_KOREAN_NAMES) if language == "ko" else f"{random.choice(_GIVEN_NAMES)} {_word('en', random)}"


def invent(canary: CanaryType, language: str, random: Random) -> str:
    def digits(count: int) -> str:
        return "".join(random.choices("123456789", k=count))

    word, latin = _word(language, random), _word("en", random).lower()
    english, korean = {
        "phone": (f"({random.randint(2, 9)}{digits(2)}) 555-01{digits(2)}", f"010-0{digits(3)}-{digits(4)}"),
        "email": (f"{latin}{digits(2)}@example.com",) * 2,
        "address": (f"{digits(3)} {word} Lane", f"{word}로 {digits(3)}"),
        "identity": (f"9{digits(2)}-00-{digits(4)}", f"{digits(2)}13{digits(2)}-{digits(7)}"),
        "account": (f"{digits(4)}-{digits(6)}",) * 2,
        "amount": (f"${digits(3)}.{digits(1)} million", f"{digits(1)},{digits(3)}억 원"),
        "percent": (f"{digits(2)}.{digits(2)}%",) * 2,
        "company": (f"{word} Holdings", f"{word}홀딩스"),
        "word": (word, word),
    }[canary]
    return korean if language == "ko" else english


def _word(language: str, random: Random) -> str:
    if language == "ko":
        return "".join(random.sample(_SYLLABLES, 3))
    return "".join(random.choice(part) for part in (_STARTS, _MIDDLES, _ENDS))
