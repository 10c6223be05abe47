import hashlib
import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from qgcore.corpus.shard_files import files_of, first_damage, not_as_listed
from qgcore.corpus.verify import verify
from qgcore.errors import PivotQAError

PAIRS = "pairs/shard-000000.parquet"


@pytest.fixture
def corpus(tmp_path):
    return shutil.copytree(Path(__file__).parents[2] / "releases/d85ef33/rescored", tmp_path / "corpus")


def edit_manifest(corpus, edit):
    manifest = json.loads((corpus / "manifest.json").read_text())
    edit(manifest)
    (corpus / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"question": "Another?"}, "has a wrong id"),
        ({"context": "Another."}, "is not of its paragraph"),
        ({"answers": {"text": ["zebra"], "answer_start": [0]}}, "has a wrong offset"),
        ({"answers": {"text": [], "answer_start": []}}, "has not one answer"),
    ],
)
def test_a_wrong_row_is_found_though_its_file_matches_its_checksum(corpus, change, fault):
    table = pq.read_table(corpus / PAIRS)
    first, *others = table.to_pylist()
    pq.write_table(pa.Table.from_pylist([first | change, *others], table.schema), corpus / PAIRS)
    checksum = hashlib.sha256((corpus / PAIRS).read_bytes()).hexdigest()
    edit_manifest(corpus, lambda manifest: manifest["shards"][0]["pairs"].update(sha256=checksum))
    with pytest.raises(PivotQAError, match=fault):
        verify(str(corpus))


@pytest.mark.parametrize(("group", "reason"), [("pairs", "kept"), ("paragraphs", "too_short"), ("questions", "usable")])
def test_a_count_that_does_not_balance_is_found(corpus, group, reason):
    edit_manifest(corpus, lambda manifest: manifest["counts"][group].update({reason: 99}))
    with pytest.raises(PivotQAError, match="miscounts"):
        verify(str(corpus))


def test_damage_of_the_same_size_shows_only_in_the_checksum(corpus):
    listed = files_of(str(corpus), json.loads((corpus / "manifest.json").read_text())["shards"])
    (corpus / PAIRS).write_bytes(bytes((corpus / PAIRS).stat().st_size))
    assert not_as_listed(str(corpus), listed) == []
    assert first_damage(listed).fault == f"{corpus / PAIRS}: does not match its checksum"
    (corpus / PAIRS).unlink()
    assert [file.url for file in not_as_listed(str(corpus), listed)] == [str(corpus / PAIRS)]
