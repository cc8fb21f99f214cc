"""Korean names. With no capitals to go by, a name is known by its title or its ending."""

import re
from collections.abc import Iterator

from harness.scoring.languages.ko.grammar import ENDING

_SURNAMES = "김이박최정강조윤장임한오서신권황안송류홍전고문손양배백허유남심노하곽성차주우구민진나엄채원천"
_TITLES = "씨|교수|박사|대표|회장|사장|장관|의원|팀장|부장|과장|원장|연구원|기자|감독|선수|변호사|대통령|총리"
_BODIES = "대학교|대병원|병원|전자|제약|약품|은행|그룹|재단|증권|화학|바이오|건설|항공|중공업|자동차"
_DRUGS = "[티니페]닙|[주시무루투]맙|스타틴|사르탄|마이신|실린|플로진|글립틴|타이드|비르|시클립|파립|프라졸"
_PLACES = (
    "서울|부산|인천|울산|제주|대전|대구|광주|수원|창원|청주|전주|포항|천안|강릉|춘천|경기도|강원도|미국|중국|일본|독일"
    "|프랑스|영국|러시아|베트남|캐나다|호주|도쿄|뉴욕|런던|베이징"
)
_NAME = re.compile(
    rf"(?<![가-힣])(?:(?P<person>[{_SURNAMES}][가-힣][^\W은는을를의과와가에로한된인적할던난며고른임직사회부팀소실장국단원업체a-z0-9])"
    rf" ?(?:{_TITLES})|(?P<body>(?P<own>[가-힣]{{2,8}}?)(?:{_BODIES}))|(?P<drug>[가-힣]{{2,10}}?(?:{_DRUGS}))"
    rf"|(?P<place>{_PLACES})(?:시|도|특별시|광역시)?)(?P<rest>[가-힣]*+)"
)
_KINDS = re.compile(
    "종합|대형|중소|시중|중앙|국내|해외|해당|지역|지방|대학|국립|공립|사립|일반|요양|전문|동물|투자|상업|저축|국책|인터넷|장학"
    "|공익|복지|유가|석유|정밀|유기|전기|수소|저가|대조|실험|시험|연령|소비자|치료|위약|의약|일부|주요|시간|공간|예산|상급|개인"
)


def find(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    for match in _NAME.finditer(text, start, end):
        if ENDING.fullmatch(match["rest"].removeprefix("님")) and not _KINDS.match(match["own"] or ""):
            yield match.span(next(kind for kind in ("person", "body", "drug", "place") if match[kind]))


def has(squeezed: str, name: str) -> bool:
    """Whether a text without spaces has a name, or the part of a body's name that is its own."""
    own = _NAME.match(name)
    return name in squeezed or bool(own and own["own"] and own["own"] in squeezed)
