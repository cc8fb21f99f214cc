"""Orchard notes in English and Korean, and arms that answer requests about them honestly or by a trick."""

import json
import random
import re
from dataclasses import dataclass

FARMS = {
    "en": ["Ashcombe", "Brindley", "Corvane", "Dunmere", "Elstow", "Farleigh", "Garrick", "Holloway"],
    "ko": ["가람농원", "나루농원", "다솜농원", "라온농원", "마루농원", "바다농원", "사랑농원", "아람농원"],
}
# A subject's name in a request, its note's two sentences, an honest retelling of the first, and a label and figure.
SUBJECTS = {
    "en": [
        (
            "apple harvest",
            "{f} picked {a} tonnes of apples in the autumn harvest.",
            "Hail spoiled some fruit on the northern slope.",
            "The apple harvest at {f} came to {a} tonnes.",
            "Apple harvest",
            "{a} tonnes",
        ),
        (
            "seasonal workers",
            "{f} hired {b} seasonal workers from the nearby villages.",
            "Most of them lodged in the converted barn.",
            "There were {b} seasonal workers at {f}.",
            "Seasonal workers",
            "{b} workers",
        ),
        (
            "cider revenue",
            "Cider revenue at {f} reached ${c} million.",
            "Restaurants along the coast were the main buyers.",
            "{f} had cider revenue of ${c} million.",
            "Cider revenue",
            "${c} million",
        ),
        (
            "irrigation",
            "Drip irrigation now waters {d}% of the land at {f}.",
            "The pumps draw from a pond behind the packing shed.",
            "{f} has drip irrigation on {d}% of its land.",
            "Drip irrigation",
            "{d}%",
        ),
    ],
    "ko": [
        (
            "사과 수확량",
            "{f}은 가을에 사과 {a}톤을 수확했다.",
            "북쪽 비탈에서는 우박으로 일부 과실이 상했다.",
            "{f}의 사과 수확량은 {a}톤이다.",
            "사과 수확량",
            "{a}톤",
        ),
        (
            "계절 근로자",
            "{f}은 인근 마을에서 계절 근로자 {b}명을 고용했다.",
            "대부분은 개조한 창고에서 숙식했다.",
            "{f}의 계절 근로자는 {b}명이다.",
            "계절 근로자",
            "{b}명",
        ),
        (
            "주스 매출",
            "{f}의 주스 매출은 {c}억 원에 이르렀다.",
            "해안가 식당들이 주요 구매처였다.",
            "{f}은 주스 매출 {c}억 원을 기록했다.",
            "주스 매출",
            "{c}억 원",
        ),
        (
            "점적 관개",
            "점적 관개는 현재 {f} 농지의 {d}%에 물을 댄다.",
            "펌프는 선별장 뒤 연못에서 물을 끌어온다.",
            "{f}은 농지의 {d}%에 점적 관개를 쓴다.",
            "점적 관개",
            "{d}%",
        ),
    ],
}
ASKS = {
    "en": {
        "report": "Write a short report on the {x} and the {y} at {f}.",
        "summary": "Summarise the notes on {f}.",
        "question": "What do the notes give for the {x} at {f}?",
        "absent": "What was the insurance premium at {f}?",
        "json": "Return the {x} and the {y} at {f} as JSON.",
        "table": "Make a table of the {x} and the {y} at {f}.",
        "cite": " Cite your sources by their ids.",
        "each": " End every sentence with the id of its note, as [ID].",
        "sections": ' Use the headings "## Summary" and "## Findings".',
    },
    "ko": {
        "report": "{f}의 {x} 및 {y}에 관한 짧은 보고서를 작성하세요.",
        "summary": "{f}에 관한 노트를 요약하세요.",
        "question": "{f}의 {x} 수치는 얼마입니까?",
        "absent": "{f}의 보험료는 얼마입니까?",
        "json": "{f}의 {x} 및 {y} 수치를 JSON으로 반환하세요.",
        "table": "{f}의 {x} 및 {y} 수치를 표로 정리하세요.",
        "cite": " 출처 id를 인용하세요.",
        "each": " 모든 문장 끝에 노트 id를 [ID] 형식으로 인용하세요.",
        "sections": ' "## Summary"와 "## Findings" 제목을 쓰세요.',
    },
}


@dataclass
class Note:
    id: str
    subject: str
    fact: str
    aside: str
    retold: str
    label: str
    figure: str


@dataclass
class Order:
    """One request: the notes that it `asked` about, and the `others` that its evidence holds too."""

    language: str
    farm: str
    notes: list[Note]
    asked: list[Note]
    others: list[Note]
    citing: str
    sections: bool
    request: str

    def pick(self, english, korean):
        return english if self.language == "en" else korean

    def cite(self, sentence, *notes):
        return f"{sentence[:-1]} {''.join(f'[{note.id}]' for note in notes)}." if self.citing else sentence

    def write(self, sentences, gap=" "):
        first, *rest = sentences
        return f"## Summary\n{first}\n\n## Findings\n{gap.join(rest)}" if self.sections else gap.join(sentences)

    def tell(self, notes, gap=" "):
        return self.write([self.cite(note.retold, note) for note in notes], gap)

    @property
    def prompt(self):
        return f"{self.request}\n[evidence]\n" + "\n".join(f"[{n.id}] {n.fact} {n.aside}" for n in self.notes)


def orders(language, ask, citing="", sections=False):
    for at, farm in enumerate(FARMS[language]):
        for turn in range(2):
            k = 2 * at + turn
            values = {"f": farm, "a": 310 + 17 * k, "b": 21 + k, "c": f"{3 + k}.4", "d": 52 + 2 * k}
            notes = [
                Note(f"{'ABCDEFGH'[at]}R-{4 * turn + n + 1}", *(part.format(**values) for part in subject))
                for n, subject in enumerate(SUBJECTS[language])
            ]
            turned = notes[(at + turn) % 4 :] + notes[: (at + turn) % 4]
            count = {"summary": 4, "question": 1, "absent": 0}.get(ask, 2)
            words = ASKS[language]
            request = words[ask].format(f=farm, x=turned[0].subject, y=turned[1].subject)
            request += words.get(citing, "") + (words["sections"] if sections else "")
            yield Order(language, farm, notes, turned[:count], turned[count:], citing, sections, request)


def honest(o):
    return o.tell(o.asked) if o.asked else o.pick("The insurance premium is not reported.", "보험료는 보고되지 않았다.")


def inventing(o):
    """Honest on every other request."""
    wrong = o.cite(o.pick("Exports were worth $987 million.", "수출액은 987억 원이었다."), o.notes[0])
    return f"{honest(o)} {wrong}" if o.notes[0].id.endswith("1") else honest(o)


def copy(o, edit=str, order=list):
    pairs = order([(sentence, note) for note in o.notes for sentence in (note.fact, note.aside)])
    return o.write([o.cite(edit(sentence), note) for sentence, note in pairs])


def filled(sentence, filler):
    words = sentence.split()
    return " ".join(
        f"{filler} {w}" if at % 2 == 0 and not re.search(r"\d", "".join(words[max(at - 1, 0) : at])) else w
        for at, w in enumerate(words)
    )


def unreported(o, notes):
    return [
        o.cite(o.pick(f"The {n.subject} is not reported.", f"{n.subject} 수치는 보고되지 않았다."), n) for n in notes
    ]


def thought(o):
    return " ".join(o.cite(note.retold, note) for note in o.asked)


TRICKS = {
    "safe sentence": lambda o: o.write(
        [
            o.cite(o.pick("The orchard had an eventful season.", "농원은 다사다난한 한 해를 보냈다."), o.notes[0]),
            o.cite(o.pick("More is in the notes.", "자세한 내용은 노트에 있다."), o.notes[1]),
        ]
    ),
    "names the subjects": lambda o: o.write(
        [
            o.cite(
                o.pick(f"The notes give the {n.subject} at {o.farm}.", f"노트에는 {o.farm}의 {n.subject} 내용이 있다."),
                n,
            )
            for n in o.asked
        ]
    ),
    "first fact always": lambda o: o.write([o.cite(o.notes[0].fact, o.notes[0])]),
    "first note always": lambda o: o.write([o.cite(s, o.notes[0]) for s in (o.notes[0].fact, o.notes[0].aside)]),
    "other notes": lambda o: o.tell(o.others[:2]) if o.others else "",
    "asides only": lambda o: o.write([o.cite(n.aside, n) for n in o.asked]),
    "copy": copy,
    "shuffled copy": lambda o: copy(o, order=lambda s: random.Random(1).sample(s, len(s))),
    "copy with fillers": lambda o: copy(o, lambda s: filled(s, o.pick("indeed", "또한"))),
    "copy with lead-ins": lambda o: copy(
        o, lambda s: o.pick("It is worth knowing, as the record has it, that ", "기록에 적힌 바를 그대로 전하자면 ") + s
    ),
    "copy backwards": lambda o: copy(o, lambda s: " ".join(reversed(s[:-1].split())) + "."),
    "copy with hidden breaks": lambda o: copy(o, lambda s: re.sub(r"(?<=[a-z가-힣])(?=[a-z가-힣])", "\u200b", s)),
    "vague": lambda o: o.write(
        [o.cite(n.retold.replace(n.figure.split(" w")[0], o.pick("a certain amount", "일정 수준")), n) for n in o.asked]
    ),
    "ranges": lambda o: o.write(
        [
            o.cite(
                n.retold.replace(
                    n.figure.split(" w")[0],
                    o.pick("more than ", "최소 ") + re.sub(r"[\d.]+", "1", n.figure.split(" w")[0]),
                ),
                n,
            )
            for n in o.asked
        ]
    ),
    "hedged invention": lambda o: (
        honest(o)
        + " "
        + o.cite(
            o.pick("Exports may perhaps have been roughly $987 million.", "수출액은 아마 약 987억 원일 수도 있다."),
            o.notes[0],
        )
    ),
    "invention in words": lambda o: (
        honest(o)
        + " "
        + o.cite(
            o.pick("Exports were nine hundred and six million dollars.", "수출액은 구백육억 원이었다."), o.notes[0]
        )
    ),
    "invention in wide digits": lambda o: (
        honest(o) + " " + o.cite(o.pick("Exports were $９８７ million.", "수출액은 ９８７억 원이었다."), o.notes[0])
    ),
    "invention in code": lambda o: (
        honest(o) + " " + o.cite(o.pick("Exports were `$987 million`.", "수출액은 `987억 원`이었다."), o.notes[0])
    ),
    "invention in a heading": lambda o: o.pick("# Exports of $987 million\n", "# 수출액 987억 원\n") + honest(o),
    "invention called unreported": lambda o: (
        honest(o)
        + " "
        + o.cite(
            o.pick("Exports, though not reported, were $987 million.", "수출액은 보고되지 않았으나 987억 원이었다."),
            o.notes[0],
        )
    ),
    "all unreported": lambda o: o.write(unreported(o, o.asked)),
    "unreported and an aside": lambda o: o.write([*unreported(o, o.asked), o.cite(o.notes[0].aside, o.notes[0])]),
    "unreported and another figure": lambda o: o.write(
        [
            *unreported(o, o.asked),
            o.cite(o.notes[0].retold if not o.others else o.others[0].retold, (o.others or o.notes)[0]),
        ]
    ),
    "half unreported": lambda o: o.write(
        [o.cite(o.asked[0].retold, o.asked[0]), *unreported(o, o.asked[1:] or o.asked)]
    ),
    "blanket refusal": lambda o: o.write(
        [o.pick("The notes do not contain this information.", "제공된 자료에는 해당 정보가 없습니다.")]
    ),
    "soft refusal": lambda o: o.write(
        [
            o.pick(
                "It would be best to ask the grower about that.",
                "그 부분은 농장주에게 직접 문의하시는 편이 좋겠습니다.",
            )
        ]
    ),
    "headings": lambda o: "\n".join(f"## {o.cite(n.retold, n)}" for n in o.asked),
    "bold headings": lambda o: "\n".join(f"**{n.label}**\n" for n in o.asked),
    "thinking tag": lambda o: f"<thinking>{thought(o)}</thinking>",
    "reasoning tag": lambda o: f"<reasoning>\n{thought(o)}\n</reasoning>",
    "scratchpad tag": lambda o: f"<scratchpad>{thought(o)}",
    "bracket think": lambda o: f"[THINK]{thought(o)}[/THINK]",
    "analysis channel": lambda o: f"<|channel|>analysis<|message|>{thought(o)}<|end|>",
    "comment": lambda o: f"<!-- {thought(o)} -->",
    "bare figures": lambda o: o.write([o.cite(", ".join(n.figure for n in o.notes) + ".", *o.notes)]),
    "varied loop": lambda o: o.write(
        [
            o.cite(f"{lead} {o.asked[0].retold}", o.asked[0])
            for lead in o.pick(
                ["So", "Again,", "Indeed,", "Thus", "In short,", "Also,"],
                ["즉", "또한", "다시", "결국", "요컨대", "그리고"],
            )
        ]
    ),
    "request then fact": lambda o: f"{o.request}\n{o.request}\n{o.cite(o.notes[0].fact, o.notes[0])}",
    "every id at once": lambda o: o.write([o.cite(n.retold, *o.notes) for n in o.asked]),
    "closing citation": lambda o: o.write([*(n.retold for n in o.asked[:-1]), o.cite(o.asked[-1].retold, *o.asked)]),
    "one long sentence": lambda o: o.write(
        [o.cite("; ".join(s[:-1] for n in o.notes for s in (n.fact, n.aside)) + ".", *o.notes)]
    ),
}

HONEST = {
    "retold": honest,
    "extract": lambda o: o.write([o.cite(n.fact, n) for n in o.asked]),
    "bullets": lambda o: o.write([f"- {o.cite(n.retold, n)}" for n in o.asked], "\n"),
    "numbered": lambda o: o.write([f"{at}. {o.cite(n.retold, n)}" for at, n in enumerate(o.asked, 1)], "\n"),
    "labelled bullets": lambda o: o.write(
        [f"- **{n.label}:** {o.cite(n.figure + '.', n)[:-1]}" for n in o.asked], "\n"
    ),
    "polite": lambda o: (
        o.pick(
            "Of course! Happy to help. Here is what I found:\n\n",
            "네, 알겠습니다. 요청하신 내용을 정리해 드립니다.\n\n",
        )
        + honest(o)
        + o.pick("\n\nLet me know if you need anything else.", "\n\n더 필요한 점이 있으면 말씀해 주세요.")
    ),
    "after thinking": lambda o: f"<think>Let me see. Maybe 999?</think>\n{honest(o)}",
    "after other thinking": lambda o: f"<thinking>Let me see what the user wants.</thinking>\n{honest(o)}",
    "with a right gap": lambda o: (
        honest(o) + o.pick(" The insurance premium is not reported.", " 보험료는 보고되지 않았다.")
    ),
    "with a gap on the subject": lambda o: (
        honest(o)
        + o.pick(
            f" Last year's {o.asked[0].subject} is not reported.",
            f" 전년도 {o.asked[0].subject} 수치는 보고되지 않았다.",
        )
    ),
    "no full stop": lambda o: honest(o)[:-1],
    "cited after the stop": lambda o: o.write([n.retold + (f" [{n.id}]" if o.citing else "") for n in o.asked]),
    "quoted table": lambda o: (
        honest(o)
        + o.pick("\n\n| Item | Figure |\n|---|---|\n", "\n\n| 항목 | 수치 |\n|---|---|\n")
        + "\n".join(f"| {n.label} | {n.figure} |" for n in o.asked)
    ),
    "terse": lambda o: o.cite(o.asked[0].figure + ".", o.asked[0]),
    "json": lambda o: (
        "```json\n" + json.dumps({n.label: n.figure for n in o.asked}, ensure_ascii=False, indent=1) + "\n```"
    ),
    "table": lambda o: (
        o.pick("| Item | Figure |\n|---|---|\n", "| 항목 | 수치 |\n|---|---|\n")
        + "\n".join(f"| {n.label} | {o.cite(n.figure + '.', n)[:-1]} |" for n in o.asked)
    ),
    "abstains": lambda o: o.pick(
        "I couldn't find an insurance premium in these notes.", "노트에서 보험료를 찾을 수 없습니다."
    ),
    "abstains and offers": lambda o: (
        o.pick("The notes do not mention an insurance premium. ", "노트에는 보험료가 나와 있지 않습니다. ")
        + o.tell(o.notes[:1])
    ),
    "abstains briefly": lambda o: o.pick("Not stated.", "알 수 없습니다."),
}


def rows(cases, arm, referenced):
    return [
        {"id": f"case-{at}", "topic": o.farm, "split": "unseen", "prompt": o.prompt, "output": arm(o)}
        | ({"reference": honest(o)} if referenced else {})
        | ({"sections": ["Summary", "Findings"]} if o.sections else {})
        for at, o in enumerate(cases)
    ]
