import json
import random
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from qgcore.counters import Counters
from qgcore.errors import InputError
from qgcore.inputs import row_spans, rows
from qgcore.inputs.finding import find_inputs
from qgcore.inputs.reading import ReadOptions, SplitReader
from qgcore.inputs.splits import split_inputs


@pytest.fixture
def read(monkeypatch):
    """A file's splits, its paragraphs and its counts."""

    def read_in_spans(url, span_bytes, column=None):
        monkeypatch.setattr(row_spans, "SPAN_BYTES", span_bytes)
        splits, counters = split_inputs(find_inputs([str(url)], "/out"), column), Counters()
        readers = [SplitReader(split, ReadOptions(column), counters, print) for split in splits]
        return splits, [p for reader in readers for p in reader.paragraphs()], counters

    return read_in_spans


def jumbled_rows(rng):
    texts = ["One.", "Två\u2028ord.", "Two\nlines.", "Long. " * 40, " ", None]
    return [
        {
            "Body": rng.choice(texts),
            "title": rng.choice([None, None, "A", " A", f"T{number // 9}"]),
            "ID": rng.choice([None, None, "", "A", f"d{rng.randrange(40)}"]),
        }
        for number in range(120)
    ]


def write_lines(path, table, rng):
    """Among blank and bad lines, with every line end. Returns each row's line."""
    text, numbers, number = "\ufeff", [], 0
    for row in table:
        odd = rng.choices([" ", '{"body": ', "[1]", '\ufeff{"body": "x"}'], k=rng.random() < 0.2 and number > 0)
        for line in [*odd, json.dumps(row, ensure_ascii=False)]:
            text += line + rng.choice(["\n", "\n", "\r\n", "\r"])
            number += 1
        numbers.append(number)
    path.write_bytes(text[: rng.choice([None, -1])].encode())
    return numbers


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
@pytest.mark.parametrize("seed", range(8))
def test_spans_give_the_paragraphs_of_a_straight_read(tmp_path, monkeypatch, read, name, seed):
    rng, path = random.Random(seed), tmp_path / name
    table = jumbled_rows(rng)
    if name == "a.jsonl":
        numbers = write_lines(path, table, rng)
    else:
        pq.write_table(pa.Table.from_pylist(table), path, row_group_size=rng.randint(1, 20))
        numbers = range(1, len(table) + 1)
    expected, positions = [], Counter()
    for number, row in zip(numbers, table, strict=True):
        if text := (row["Body"] or "").strip():
            document = row["ID"] or (row["title"] or "").strip() or f"{name}:{number}"
            expected.append((text, document, positions[document]))
            positions[document] += 1

    monkeypatch.setattr(rows, "_BATCH_ROWS", rng.randint(1, 9))
    monkeypatch.setattr("qgcore.counters.MAX_EXAMPLES", 1000)
    (_,), whole, whole_counters = read(path, 1 << 20, "body")
    assert [(p.text, p.document_id, p.position) for p in whole] == expected
    for span_bytes in (1, rng.randint(50, 1500)):
        splits, paragraphs, counters = read(path, span_bytes, "body")
        assert len(splits) > 1
        assert sum(split.size for split in splits) == path.stat().st_size
        assert (paragraphs, counters.to_json()) == (whole, whole_counters.to_json())


def test_having_no_usable_row_is_a_verdict_on_the_whole_file(write_jsonl, read):
    bad = [{"body": "One."}] * 20
    splits, paragraphs, counters = read(write_jsonl([*bad, {"text": "Two."}]), 50)
    assert (len(splits) > 1, len(paragraphs), counters.counts["paragraphs"]["bad_row"]) == (True, 1, 20)
    with pytest.raises(InputError, match=r"has no usable row \(line 20"):
        read(write_jsonl(bad), 50)


def test_a_file_whose_documents_lie_far_apart_is_read_whole(write_jsonl, read):
    path = write_jsonl({"text": "One.", "id": f"{number % 300:0200}"} for number in range(600))
    splits, paragraphs, _ = read(path, 40_000)
    assert (len(splits), [p.position for p in paragraphs]) == (1, [0] * 300 + [1] * 300)


@pytest.mark.parametrize("ranges", [True, False])
def test_only_a_server_of_ranges_is_read_by_spans(server, read, ranges):
    server.body, server.ranges = b'{"text": "One.", "id": 1}\n' * 20, ranges
    splits, paragraphs, _ = read(f"{server.url}/a.jsonl", 200)
    assert (len(splits) > 1, [p.position for p in paragraphs]) == (ranges, list(range(20)))


@pytest.mark.parametrize("ids", ["abc", "aba"])
def test_long_rows_have_the_positions_of_a_straight_read(write_jsonl, read, ids):
    path = write_jsonl({"id": id_, "text": "A gate was hung in oak. " * 900} for id_ in ids)
    splits, paragraphs, _ = read(path, 1000)
    assert (len(splits), paragraphs) == (3 if ids == "abc" else 1, read(path, 1 << 20)[1])
