import csv
import io
import json
import shutil
import unicodedata
from datetime import date
from pathlib import Path

import pytest

from harness.data.rows.reader import read_cases
from harness.data.rows.tables import InMemory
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
        ("a.xlsx", "PK", "not a whole spreadsheet"),
        ("a.parquet", "PAR1", "not a whole Parquet file"),
        ("a.numbers", "PK", "CSV UTF-8"),
    ],
    ids=range(13),
)
def test_a_bad_file_gets_a_message_with_its_cause(name, content, message):
    with pytest.raises(HarnessError, match=message):
        read(content, name)


def test_a_mistyped_mapping_is_an_error():
    with pytest.raises(HarnessError, match="Did you mean 'topic'"):
        read(jsonl(ROWS), columns={"topik": "id"})
    with pytest.raises(HarnessError, match="no column 'group' to read as topic"):
        read(jsonl(ROWS), columns={"topic": "group"})


def test_one_line_says_which_fields_were_taken(capsys):
    row = {"user_input": "How many?", "retrieved_contexts": ["40 pots"], "response": "<think>9</think>40"}
    read(jsonl([row | {"plant": "North"}, row | {"plant": "", "reference": "40"}]), columns={"topic": "plant"})
    assert capsys.readouterr().err == (
        "rows.jsonl: prompt = user_input, evidence = retrieved_contexts, answer = response, reference = reference, "
        "topic = plant. The reasoning of 2 rows is neither scored nor trained on.\n"
    )


def test_a_row_that_lacks_the_models_field_is_not_given_the_gold_text():
    row = {"prompt": "40 pots", "completion": "40"}
    with pytest.raises(HarnessError, match=r"^rows.jsonl:2: `completion` would be the answer here"):
        read(jsonl([row | {"output": "41"}, row]))


def test_rows_beside_an_adapter_of_the_first_format_read_as_they_did():
    carried = {"answer": "7", "context": "It made 7 lids."}
    row = {"id": "1", "messages": [{"role": "user", "content": "40 pots"}], "reference": "40", "output": None}
    (case,) = read(jsonl([row | carried]), "mine.trained-on.jsonl")
    assert (case.evidence, case.output, case.target, case.extra) == ("40 pots", None, "40", carried)


def test_parquet_gives_the_same_cases():
    import pyarrow.parquet

    tagged = [row | {"meta": {row["id"]: 1}} for row in ROWS]
    rows = [row | {"day": date(2024, 5, 1), "reference": None} for row in tagged]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), "a.parquet")
    assert list(read_cases("a.parquet")) == read(jsonl(row | {"day": "2024-05-01"} for row in tagged))


def test_a_spreadsheet_gives_the_same_cases_and_its_own_line_numbers():
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Rows")
    for cells in (["Kiln cases"], [], ROWS[0], *((row | {"id": int(row["id"])}).values() for row in ROWS)):
        sheet.append(list(cells))
    book.save("a.xlsx")
    cases = list(read_cases("a.xlsx"))
    assert cases == read(jsonl(ROWS))
    assert [case.origin for case in cases] == ["a.xlsx:4", "a.xlsx:5"]
    sheet.merge_cells("B4:B5")
    book.save("a.xlsx")
    assert [case.topic for case in read_cases("a.xlsx")] == ["가마", "가마"]
    book.copy_worksheet(book["Rows"])
    book.save("a.xlsx")
    with pytest.raises(HarnessError, match="both hold rows"):
        list(read_cases("a.xlsx"))


def test_a_data_set_of_the_hub_is_read_from_its_cache(monkeypatch):
    import datasets

    cache = Path("hub").resolve()
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", cache)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    Path("kilns").mkdir()
    for split, row in zip(("train", "validation"), ROWS, strict=True):
        Path("kilns", f"{split}.jsonl").write_text(jsonl([row]), "utf-8")
    datasets.load_dataset("kilns")
    shutil.rmtree("kilns")
    (cache / "kilns").rename(cache / "potter___kilns")
    cases = list(read_cases("potter/kilns"))
    assert [(case.part, case.evidence) for case in cases] == [
        ("train", ROWS[0]["source"]),
        ("valid", ROWS[1]["source"]),
    ]
    with pytest.raises(HarnessError, match="does not load as a data set"):
        list(read_cases("potter/glazes"))
    for mistyped in ("hub/kilns", "potter/kilns.jsonl"):
        with pytest.raises(HarnessError, match="no such file"):
            list(read_cases(mistyped))


def test_an_arrow_table_in_memory_reads_as_its_parquet_file_does():
    import pyarrow
    from pyarrow import parquet

    calls = [{"name": "vans", "arguments": {"depot": "Alder"}}, {"name": "bays", "arguments": {"yard": "north"}}]
    table = pyarrow.Table.from_pylist([{"prompt": "café".encode(), "tool_calls": [call]} for call in calls])
    parquet.write_table(table, "rows.parquet")
    cases = list(read_cases(InMemory("rows", table)))
    assert [(case.evidence, case.tool_calls[0]["function"]) for case in cases] == [("café", call) for call in calls]
    assert cases == list(read_cases("rows.parquet"))


def test_a_row_that_lacks_the_evidence_that_others_have_is_named(capsys):
    rows = [{"question": "How many?", "context": text, "answer": "40"} for text in ("It fired 40 pots.", None)]
    list(read_cases(InMemory("rows", rows)))
    assert "No evidence but the prompt: 1 row, at <rows>:2." in capsys.readouterr().err
