import os
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from harness.cache import ArrayStore, Records, read_arrays, write_arrays
from harness.files import digest, write_text

ENTRY = {"hidden": np.arange(1000, dtype=np.float32)}


def test_the_budget_holds_and_only_earlier_runs_make_room():
    first = ArrayStore(Path("store"), 9000)
    for key in "abc":
        first.put(key, ENTRY)
    assert [key for key in "abc" if first.get(key)] == ["a", "b"]
    for file in Path("store").iterdir():
        os.utime(file, (0, 0))
    second = ArrayStore(Path("store"), 9000)
    second.get("a")
    second.put("c", ENTRY)
    assert [key for key in "abc" if second.get(key)] == ["a", "c"]


@given(st.integers(0, 4200), st.integers(1, 255))
def test_damage_is_never_read_as_data(tmp_path_factory, at, flip):
    path = tmp_path_factory.getbasetemp() / "entry.npz"
    write_arrays(path, ENTRY, durable=False)
    content = bytearray(path.read_bytes())
    content[at] ^= flip
    path.write_bytes(content)
    found = (read_arrays(path) or {}).get("hidden")
    assert found is None or np.array_equal(found, ENTRY["hidden"])


def test_an_edited_record_is_a_missing_one():
    records = Records(Path("records"))
    records.put("key", [1, 2])
    assert records.get("key") == [1, 2]
    file = Path("records/key.json")
    file.write_text(file.read_text().replace("    2", "    3"))
    assert records.get("key") is None


def test_the_command_lists_and_clears(cli):
    ArrayStore(Path("cache/frozen"), 1 << 20).put(digest("a"), ENTRY)
    assert "1 files" in cli("cache").stdout
    assert "1 files" not in cli("cache", "--clear", "frozen").stdout


def test_clearing_spares_what_the_user_keeps_there(cli):
    write_text(Path("models/my-model/config.json"), "{}")
    cli("cache", "--folder", ".", "--clear", "all")
    assert Path("models/my-model/config.json").exists()


def test_a_damaged_shape_is_not_read_as_a_smaller_array():
    write_arrays(Path("entry.npz"), {"hidden": np.zeros(90000, np.float32)}, durable=False)
    Path("entry.npz").write_bytes(Path("entry.npz").read_bytes().replace(b"(90000,)", b"(10000,)"))
    assert read_arrays(Path("entry.npz")) is None
