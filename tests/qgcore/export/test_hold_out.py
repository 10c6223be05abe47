import json
import random

import pytest

from qgcore.counters import Counters
from qgcore.errors import InputError
from qgcore.export import hold_out
from qgcore.export.exporting import export
from qgcore.export.settings import ExportSettings
from qgcore.export.sources import open_source


def prose(seed):
    generator = random.Random(seed)
    return "It " + " ".join(f"w{generator.randrange(5000)}" for _ in range(40))


@pytest.fixture
def gold(write_jsonl):
    def write(contexts):
        rows = [
            {"document_id": f"d{number}", "context": context, "question": "What?", "answers": [context.split()[-1]]}
            for number, context in enumerate(contexts)
        ]
        return str(write_jsonl(rows))

    return write


def held_out(url, share):
    return hold_out.choose_hold_out(open_source([url], {}, Counters()), share).documents


@pytest.mark.parametrize("exact_groups", [0, 100])
@pytest.mark.parametrize(("share", "documents"), [(0.001, 1), (0.1, 2), (0.34, 7), (0.5, 10), (0.999, 19)])
def test_the_share_is_hit_and_neither_side_is_empty(gold, monkeypatch, share, documents, exact_groups):
    monkeypatch.setattr(hold_out, "_MAX_EXACT_GROUPS", exact_groups)
    assert len(held_out(gold(map(prose, range(20))), share)) == documents


def test_groups_are_combined_to_hit_the_share(gold):
    url = gold(map(prose, "aaaaaabbbbbccccc"))
    assert held_out(url, 10 / 16) == {f"d{number}" for number in range(6, 16)}


@pytest.mark.parametrize("indexed_passages", [1, 100])
@pytest.mark.parametrize(
    "copy",
    [str, str.upper, lambda text: f"{prose(text)} {text}", lambda text: text.replace(text.split()[20], "changed")],
    ids=["equal", "recased", "inside", "edited"],
)
def test_documents_that_share_a_passage_stay_together(gold, monkeypatch, copy, indexed_passages):
    monkeypatch.setattr(hold_out, "_MAX_INDEXED_PASSAGES", indexed_passages)
    texts = list(map(prose, range(10)))
    documents = held_out(gold([*texts, *map(copy, texts)]), 0.5)
    assert len(documents) == 10
    assert all((f"d{number}" in documents) == (f"d{number + 10}" in documents) for number in range(10))


@pytest.mark.parametrize(("count", "cause"), [(1, "all of one document"), (6, "all share passages")])
def test_a_split_that_is_impossible_is_refused(gold, count, cause):
    with pytest.raises(InputError, match=f"cannot be split, since .*{cause}"):
        held_out(gold([prose(0)] * count), 0.5)


def test_a_side_that_the_filters_empty_is_refused_and_nothing_is_written(write_jsonl, tmp_path):
    rows = [
        {"context": f"Ann built {what}.", "question": "Who built mills?", "answers": ["Ann"]}
        for what in ("mills", "it")
    ]
    settings = ExportSettings(format="jsonl", hold_out=0.5, max_overlap=0.5)
    with pytest.raises(InputError, match="would be empty"):
        export(str(write_jsonl(rows)), str(tmp_path / "out/a.jsonl"), settings)
    assert not (tmp_path / "out").exists()


def test_a_held_out_text_is_no_negative_even_from_another_collection(gold, cli, write_jsonl, tmp_path):
    texts = list(map(prose, range(8)))
    cli(
        "extract", write_jsonl([{"text": f"Also: {text}"} for text in texts], "all.jsonl"), "--output", tmp_path / "all"
    )
    settings = ExportSettings(
        format="sentence-transformers", hold_out=0.5, negatives=3, collection=str(tmp_path / "all")
    )
    export(gold(texts), str(tmp_path / "a.jsonl"), settings)
    held = [json.loads(line)["positive"] for line in (tmp_path / "a-held-out.jsonl").read_text().splitlines()]
    trained = (tmp_path / "a.jsonl").read_text()
    assert ("Also: " in trained, [text for text in held if text in trained]) == (True, [])
