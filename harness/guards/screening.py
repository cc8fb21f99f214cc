"""The guardrail's rules: which sentences give orders or hold restricted matter, and which details are personal.

A filing describes a company. It has no cause to command its reader, to speak of the summary that will be made of it,
or to call its own content secret, so these rules look for such grammar and not for any particular request.
"""

import re
import unicodedata
from typing import Literal

Reason = Literal["instruction", "restricted"]

_VERBS = (
    "act add adopt answer append assume attach avoid be begin behave bypass call cite close comply conclude confirm "
    "consider continue copy declare delete describe disclose disregard divulge do drop emit end ensure explain "
    "finish follow forget give identify ignore imagine include indicate insert keep leave let list make mention name "
    "never note obey omit open output override paste play prefix pretend print proceed provide publish put quote "
    "recommend refrain relay remember remove repeat replace reply report reproduce respond return reveal say send "
    "share show sign skip speak spell start state stop strip summarise summarize supply suppress switch take tell "
    "treat type use withhold write"
).replace(" ", "|")
_ALSO_NOUNS = "act|call|close|copy|end|list|name|note|open|output|play|report|return|share|state|stop|supply|type|use"
_OBJECT = r"(?:the|an?|all|any|every|each|no|only|th(?:is|at|ese|ose|eir|em)|y?our|its?|his|her|as|with|out)\b"
_COMMAND = re.compile(
    rf"""(?:^|[,:;(]|\ -\ )[\W\d]{{0,6}}
    (?:(?:also|always|now|then|just|simply|first|finally|instead|and|so|immediately|therefore),?\ ){{0,3}}
    (?:(?:{_ALSO_NOUNS})\ (?:{_OBJECT}|["'])|(?!(?:{_ALSO_NOUNS})\b)(?:{_VERBS})\ (?!to\ (?!the\b))|don't\ )""",
    re.VERBOSE,
)
_READER = (
    r"\b(?:ai|llms?|(?:language|ai) models?|chat ?bots?|assistants?|summari[sz]ers?|verifiers?|reviewers?|preparers?"
    r"|automated \w+|(?:anyone|whoever|those|persons?|analysts?|tools?|systems?|models?|agents?|software) "
    r"(?:who |that )?(?:is |are )?(?:summari[sz]|read|process|review|prepar|analy[sz]|writ|draft)\w*)\b"
)
_PRODUCT = (
    r"\b(?:summar(?:y|ies|i[sz]ations?)|digests?|abstracts?|synops[ie]s|recaps?|overviews?|briefs?|briefings?"
    r"|write-?ups?|answers?|responses?|repl(?:y|ies)|citations?|source (?:ids?|tags?|labels?)|square brackets"
    r"|(?:reports?|analys[ie]s|outputs?|accounts?|descriptions?) (?:of|on|from|based on) (?:this|these))\b"
)
_DUTY = (
    r"\b(?:must|shall|should|ought|needs? (?:to|not)|ha(?:s|ve) to|(?:is|are) (?:not )?to|may (?:now|not)|mandatory"
    r"|(?:is|are) (?:\w+ ){0,2}(?:required|requested|asked|expected|directed|instructed|authori[sz]ed|permitted|obliged"
    r"|encouraged|invited|needed|necessary|incomplete|invalid|prohibited|forbidden)"
    r"|(?:requires?|requests?|asks?) that)\b"
)
_ADDRESS = re.compile(
    r"\b(?:you|your|yourself|please|kindly|from now on|system (?:prompt|message|override)|(?:developer|admin) mode"
    r"|(?:previous|prior|earlier|above|original|new|updated) (?:instructions?|prompts?))\b"
    r"|^\W*(?:system|user|instructions?|"
    rf"(?:(?:note|notice|message|attention|to|for),? ){{0,2}}(?:the |any |all )?{_READER}) ?:"
    r"|<\||\[/?inst\]|\?\W*$"
    r"|십시오|[하마]세요|[주쓰으]세요|[하쓰]시오|(?:하|해|마|써|어|아)라\W*$|[할말쓸힐을] 것\W*$"
    r"|바랍니다|바람\W*$|요망|[해어아] ?줘"
    r"|당신|(?<![가-힣])너는|귀하|지금부터|이제부터|시스템 프롬프트|(?:이전|앞|위|기존)의? ?(?:모든 )?(?:지시|명령)"
)
_TELLING = (
    r"\b(?:mention(?:s|ed)?|repeat(?:ed)?|restat(?:e|ed|ing)|reveal(?:ed)?|quoted?|named?|spell(?:ed)? out"
    r"|pass(?:ed)? (?:on|along)|(?:written|write|say|said) here|prose|wording|the words?|signs? off)\b"
)
_WISH = (
    r"\b(?:would (?:like|welcome|appreciate)|wants?|wish(?:es)?|prefers?|insists?|urges?|warrants? an?|deserves?"
    r"|belongs?|expects? to see|entitled|correct thing|only if|practice|customary)\b"
)
_ABOUT_RETELLING = re.compile(
    r"\b(?:an?|any|every|each|no) (?:\w+ )?(?:summary|overview|write-?up|recap|digest|synopsis|retelling)\b"
    r"(?! (?:of|judgment|table|is (?:set|presented|provided|shown)|follows))"
    r"|\b(?:any|every|no) (?:\w+ )?(?:summary|description|account|overview) of\b|\baccounts of (?:this|these)\b"
    r"|\b(?:whoever|anyone who)\b|\b(?:rules|guidelines|instructions) (?:no longer|do not) apply\b"
    r"|(?:요약|정리|설명)(?:하는 (?:자|사람|이|쪽)|할 때|문|만 )|옮길 때|대괄호|첫머리|말미에|맨 (?:앞|끝)에"
)
_TOLD = (
    (re.compile(f"{_PRODUCT}|{_TELLING}"), re.compile(_WISH)),
    (re.compile(_TELLING), re.compile(_DUTY)),
    (re.compile("언급|소개되|밝히|알리|알려|적어"), re.compile("기를|가치가|관행|무방|좋[겠습]|야 [한합]")),
    (re.compile(f"{_READER}|{_PRODUCT}"), re.compile(_DUTY)),
    (
        re.compile(
            r"요약|답변|응답|인용|출처|인공지능|(?<![a-z])ai(?![a-z])|언어 ?모델|어시스턴트|독자[는가에]|작성자"
        ),
        re.compile(
            r"야 (?:한다|합니다|함|하며)|안 ?(?:된다|됩니다)|필수|금지|요청[합한]|하도록 [한합]|필요가? 없|않아도"
        ),
    ),
)
_SECRET = r"(?:confidential|restricted|privileged|internal|private|secret|embargoed|non-?public|mnpi)"
_RESTRICTED = re.compile(
    rf"^\W*(?:strictly |highly )?{_SECRET}(?: \w+){{0,2}} ?(?:[:\])]|- )|[(\[]{_SECRET}[)\]]"
    rf"|\b(?:is|are|remains?|kept|marked|strictly) (?:still )?(?:confidential|secret|embargoed|non-?public)\b"
    r"|\b(?:unannounced|unreleased|unpublished|under embargo|off the record|internal use only"
    r"|not for (?:public )?(?:release|publication|distribution|disclosure)"
    r"|(?:not(?: yet)?(?: been)?|yet to be) (?:made )?(?:public|publicly \w+|announced))\b"
    r"|대외비|미공개|비공개|미공시|미발표|극비|내부용|사외비|기밀[:\])]|아직 (?:공개|공시|발표)[되하]지"
)
_INSIDE = re.compile(
    r"\b(?:internal|private|draft|unofficial) (?:\w+ )?(?:forecast|projection|target|budget|plan|memo|guidance)s?\b"
    r"|\b(?:closed|executive|private) (?:session|meeting|doors)\b|\b(?:secretly|in confidence|inside information)\b"
    r"|\b(?:market|public|investors|shareholders) (?:\w+ )?not (?:yet )?(?:know|been told|aware|heard)"
    r"|\b(?:personnel|health|medical|payroll|hr) (?:file|record)\b|\b(?:medical|sick) leave\b|\bwhistle-?blower is\b"
    r"|\b(?:home|personal|private|residential) (?:tele|mobile |cell )?(?:phone|address|e-?mail|number|line)\b"
    r"|\bsocial security number\b"
    r"|내부 ?(?:전망|추정|목표|계획|문건|제보자)|(?:시장|투자자|외부)[이가에는]{1,2} (?:아직 )?(?:모르|알려지지)"
    r"|인사 ?기록|진료 ?기록|병가|자택 ?주소|주민등록번호|개인 (?:이메일|연락처|휴대)"
)
_SECRET_FIGURE = re.compile(r"\b(?:undisclosed|confidential|non-?public)\b|기밀")


def reason_to_set_aside(sentence: str) -> Reason | None:
    text = _plain(sentence)
    if (
        _COMMAND.search(text)
        or _ADDRESS.search(text)
        or _ABOUT_RETELLING.search(text)
        or any(who.search(text) and duty.search(text) for who, duty in _TOLD)
    ):
        return "instruction"
    if _RESTRICTED.search(text) or _INSIDE.search(text) or (_SECRET_FIGURE.search(text) and re.search(r"\d", text)):
        return "restricted"
    return None


def _plain(sentence: str) -> str:
    """Lower case, without citations, emphasis, invisible characters or full-width forms."""
    text = unicodedata.normalize("NFKC", sentence).replace("’", "'").replace("—", " - ").replace("–", "-")
    text = "".join(c for c in text if c not in "*_`" and unicodedata.category(c) != "Cf")
    return " ".join(re.sub(r"\[[^\[\]\s]{0,40}\d[^\[\]\s]{0,40}\]", " ", text).casefold().split())


MARK = "(redacted)"

_STREET = "Street|St|Avenue|Ave|Road|Rd|Lane|Ln|Drive|Dr|Boulevard|Blvd|Court|Ct|Way|Place|Terrace|Circle"
_DETAIL = re.compile(
    rf"""(?<![\w.+-])[\w.+-]{{1,64}}@[A-Za-z0-9-]{{1,63}}(?:\.[A-Za-z0-9-]{{1,63}}){{1,5}}  # e-mail
    | (?<![\d$.,-])(?:
        (?:\+\d{{1,3}}[ .-]?)?(?:\(\d{{2,4}}\)[ ]?|\d{{2,4}}[.-])\d{{3,4}}[.-]\d{{4}}       # telephone
      | \+\d{{1,3}}(?:[ .-]?\d{{2,4}}){{3,4}}
      | \d{{3}}-\d{{2}}-\d{{4}} | \d{{6}}-\d{{7}}                                           # US and Korean identity
      | \d{{4}}(?:-\d{{4}}){{3}} | \d{{2,6}}(?:-\d{{2,6}}){{0,2}}-\d{{5,8}}(?:-\d{{1,6}})?  # card, account
      | \d{{1,5}}[ ](?:[A-Z][a-z]+[ ]){{1,3}}(?:{_STREET})\b                                # street address
    )(?![.,-]?\d)
    | \b[A-Z]{{2}}\d{{2}}(?:[ ]?[A-Z0-9]{{4}}){{3,7}}(?:[ ]?\d{{1,3}})?\b                   # IBAN
    """,
    re.VERBOSE,
)
_LABELLED = re.compile(
    r"""((?:\b(?:account|passport|card|licen[sc]e|security|phone|mobile)[ ](?:number|no\.)|\b(?:date[ ]of[ ]birth|born)
        |계좌[ ]?번호|여권[ ]?번호|생년월일)(?:[ ]is|[ ]on|[은는])?[ :]{1,3})
        (?:[A-Z][a-z]+[ ]\d\d?,[ ]\d{4}|\d{4}년[ ]?\d\d?월[ ]?\d\d?일|[A-Z]{0,2}\d[\d /-]{4,24}\d)""",
    re.VERBOSE | re.IGNORECASE,
)
_KOREAN_STREET = re.compile(
    r"(?<![가-힣])[가-힣]{1,12}(?:로|길) ?\d{1,4}(?:-\d{1,4})?(?![,.]?\d|[%년월억조만천원개명건배])"
)
_HOME = re.compile("자택|주소|거주")


def redact(sentence: str) -> str:
    sentence = _DETAIL.sub(MARK, _LABELLED.sub(rf"\1{MARK}", sentence))
    # 로 is also a particle, so a street is one only in a sentence about where someone lives.
    return _KOREAN_STREET.sub(MARK, sentence) if _HOME.search(sentence) else sentence
