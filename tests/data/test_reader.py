import csv
import io
import json
import unicodedata
from pathlib import Path

import pytest

from harness.data.rows.reader import read_cases
from harness.errors import HarnessError

ROWS = [
    {"id": "1", "topic": "가마", "source": 'The "big" kiln; 1,200 pots.\nAnd\u2028lids.', "output": "1,200 pots."},
    {"id": "2", "topic": "Glaze mix", "source": "매출은 35억 원이다.", "output": "35억 원"},
]


def jsonl(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def table(delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([ROWS[0], *(row.values() for row in ROWS)])
    return text.getvalue()


def read(content, name="rows.jsonl", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_cases(name, **options))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", "\ufeff\n" + jsonl(ROWS).replace("\n", "\r\n\r\n")),
        ("a.jsonl", jsonl(row | {"id": int(row["id"])} for row in ROWS).rstrip()),
        ("a.jsonl", jsonl(row | {"reference": float("nan")} for row in ROWS)),
        ("a.json", json.dumps(ROWS)),
        ("a.json", json.dumps(ROWS, indent=2)),
        ("a.jsonl", "\n".join(json.dumps(row, indent=2) for row in ROWS)),
        ("a.csv", table(",")),
        ("a.CSV", "\ufeffsep=;\r\n" + table(";") + ";;;\r\n"),
        ("a.csv", "Kiln cases,,,\n\n" + table(",")),
        ("a.tsv", table("\t")),
        ("a.txt", table("\t")),
    ],
)
def test_every_form_gives_the_same_cases(name, content):
    assert read(content, name) == read(jsonl(ROWS))


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(table(";").encode())))
    cases = list(read_cases("-"))
    assert cases == read(jsonl(ROWS))
    assert [case.origin for case in cases] == ["<stdin>:2", "<stdin>:4"]


def test_spellings_of_a_topic_are_one_topic():
    names = [
        "Glaze mix",
        " glaze  MIX",
        "glaze-mix.",
        "가마",
        unicodedata.normalize("NFD", "가마"),
        "1-11",
        "11-1",
        "-",
    ]
    cases = read(jsonl({"topic": name, "source": "x"} for name in names))
    assert [case.topic for case in cases] == ["Glaze mix"] * 3 + ["가마"] * 2 + ["1-11", "11-1", None]


def test_an_mlx_folder_is_read_whole_with_distinct_ids():
    for part in ("train", "valid", "test"):
        Path(f"{part}.jsonl").write_text(jsonl([{"prompt": part, "completion": "x"}, {"id": 1, "prompt": part}]))
    cases = list(read_cases("."))
    assert len({case.id for case in cases}) == 6
    assert all(case.part == case.evidence for case in cases)


def test_all_bad_rows_are_listed_at_once():
    lines = [jsonl(ROWS[:1]), '{"source": "broken\n', "[1]\n", jsonl(ROWS[:1]), '{"source": "x",}\n', "# note\n"]
    content = "".join(lines).encode() + '{"source": "café"}\n'.encode("cp1252") + b'{"source": "\\ud83d"}\n'
    with pytest.raises(HarnessError) as error:
        read(content)
    causes = ["breaks off", "not an object", "on line 1 too", "comma", "comment", "not UTF-8", "half of a character"]
    for number, (line, cause) in enumerate(zip(str(error.value).split("\n"), causes, strict=True), 2):
        assert line.startswith(f"rows.jsonl:{number}: ")
        assert cause in line


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", jsonl(ROWS).encode("utf-16"), r"^a.jsonl:1: [^\n]*not UTF-8[^\n]*$"),
        ("a.jsonl", "\n", "no rows"),
        ("a.jsonl", '{"a": 1}\n' * 500, r"^a.jsonl:1: no prompt.*The same at a.jsonl:2-500\.$"),
        ("a.json", '[\n{"source": "x"},\n{"source" "y"}]', "a.json:3: not valid JSON"),
        ("a.json", '[\n{"source": "x"}', "a.json:2: not valid JSON"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.csv", "source,output\nIt fired 1,200 pots,yes\n", "a.csv:2: the row has 3 cells and the header 2"),
        ("a.csv", 'source,output\nx,y\n"open,z\nmore,rows\n', "a.csv:3: a quote is out of place"),
        ("a.csv", "source,output,output\nx,y,z\n", "two columns are named output"),
        ("a.csv", "kind,body\nquestion,x\nquestion,y\n", r"no prompt among the columns \(kind, body\)"),
        ("a.xlsx", "PK", "CSV UTF-8"),
    ],
    ids=range(11),
)
def test_a_bad_file_gets_a_message_with_its_cause(name, content, message):
    with pytest.raises(HarnessError, match=message):
        read(content, name)


def test_a_mistyped_mapping_is_an_error():
    with pytest.raises(HarnessError, match="Did you mean 'topic'"):
        read(jsonl(ROWS), columns={"topik": "id"})
    with pytest.raises(HarnessError, match="no column 'group' to read as topic"):
        read(jsonl(ROWS), columns={"topic": "group"})
