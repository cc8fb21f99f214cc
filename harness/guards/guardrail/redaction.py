"""Personal details that have a recognisable form, replaced by a mark."""

import re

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
