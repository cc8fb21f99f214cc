"""Korean."""

from harness.scoring.languages.base import Language


class Korean(Language):
    code, name, letters, weight = "ko", "Korean", "가-힣", 3

    document_words = "참고 ?(?:문서|자료|문헌)|검색 ?결과|문서|자료|출처|근거|지문|문단|노트"
    citing_words = "참고|참조|인용"
    locators = "[0-9][0-9-]* ?(?:쪽|페이지|면)|참조|참고"
    conjunctions = "및"
    asides = "원문.*|강조.*|중략|생략|후략|삭제.*|비공개|미확인|단위.*|.* (?:없음|필요|않음)"
    attribution_after = "에 (?:따르면|의하면)|에서는"


LANGUAGE = Korean()
