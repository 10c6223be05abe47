import json
import random
import re
import tracemalloc

import pytest

from qgcore.errors import InputError
from qgcore.storage import json_stream, text_files

ITEMS = [{"a": 'é "𝄞" \ud800' * 5, "b": [float("nan"), -float("inf"), None]}, 10**30, -1.5e-30, True, "", [], {}]


def read(tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    return list(json_stream.read_items(str(tmp_path / "a.json"), "data"))


@pytest.mark.parametrize("stored", [ITEMS, {"v": {"data": [0]}, "data": ITEMS, "z": [1]}])
@pytest.mark.parametrize("indent", [None, 2])
def test_items_are_pythons_wherever_the_buffer_ends(tmp_path, monkeypatch, stored, indent):
    for characters in range(1, 100):
        monkeypatch.setattr(json_stream, "_READ_CHARACTERS", characters)
        assert repr(read(tmp_path, json.dumps(stored, indent=indent))) == repr(ITEMS)


def test_broken_json_is_refused_at_the_line_that_python_names(tmp_path, monkeypatch):
    rng, text, refused = random.Random(0), json.dumps({"data": ITEMS, "z": 1}, indent=1), 0
    monkeypatch.setattr(json_stream, "_READ_CHARACTERS", 7)
    for at in range(len(text)):
        (tmp_path / "a.json").write_text(broken := text[:at] + rng.choice(["", text[at + 1 :], "}" + text[at:]]))
        try:
            text_files.read_json(str(tmp_path / "a.json"))
        except InputError as error:
            refused += 1
            with pytest.raises(InputError, match=re.escape(str(error).partition("(")[0])):
                read(tmp_path, broken)
    assert refused > 100


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"a": 1}\n{"a": 2}', "line 2 .* name it .jsonl"), ('{"data": 1}', "holds no list"), ("1", "holds no list")],
)
def test_json_of_another_shape_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_deep_nesting_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match=r"a\.json: .* nested too deep"):
        read(tmp_path, "[" * 2000 + "]" * 2000)


def test_the_file_is_never_held_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(json_stream, "_READ_CHARACTERS", 10_000)
    (tmp_path / "a.json").write_text(json.dumps({"data": ["x" * 1000] * 5000}))
    tracemalloc.start()
    count = sum(1 for _ in json_stream.read_items(str(tmp_path / "a.json"), "data"))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (count, peak < 1_000_000) == (5000, True)
