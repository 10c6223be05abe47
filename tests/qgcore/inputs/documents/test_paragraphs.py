import pytest

from qgcore.inputs.documents import formats
from qgcore.inputs.documents.blocks import ASIDES, HOLE, Block
from qgcore.inputs.documents.paragraphs import read_document

SAID = "The lock was rebuilt in stone after the great flood."  # of 10 words


@pytest.fixture
def read_blocks(monkeypatch, counters):
    def read(*blocks, passage_words=20):
        monkeypatch.setattr(formats, "read_blocks", lambda *_: iter(blocks))
        return read_document("/docs/a.pdf", "a.pdf", counters, passage_words)

    return read


@pytest.mark.parametrize("kind", ASIDES)
def test_an_aside_is_counted_and_does_not_part_a_list_from_its_lead_in(read_blocks, counters, kind):
    document = read_blocks(Block("prose", "The mill ground:"), Block(kind), Block("item", "rye"))
    assert [paragraph.text for paragraph in document.paragraphs] == ["The mill ground: rye."]
    assert counters.counts["left_out"] == {kind: 1}


def test_the_summary_says_what_was_read_and_left_out(read_blocks, counters):
    document = read_blocks(
        Block("page_without_text", page=1),
        Block("title", "Locks", 2),
        Block("heading", "Hours", 2),
        Block("prose", f"{SAID} It is {HOLE} wide.", 2),
        Block("page_without_text", page=3),
    )
    assert document.summary._asdict() == {
        "document_id": "a.pdf",
        "title": "Locks",
        "headings": ["Hours"],
        "passages": 1,
        "words": 12,
        "left_out": {"page_without_text": 2, "hole": 1},
        "pages_without_text": [1, 3],
    }
    assert counters.examples["left_out/page_without_text"] == ["a.pdf: page 1, 3"]


def test_a_passage_has_the_page_on_which_it_starts(read_blocks):
    blocks = [Block("prose", SAID, page) for page in (1, 2, 2, 3)] + [Block("item", SAID, page) for page in range(4, 9)]
    assert [paragraph.page for paragraph in read_blocks(*blocks).paragraphs] == [1, 2, 3, 5, 7]
    assert [paragraph.page for paragraph in read_blocks(*blocks[:4], passage_words=0).paragraphs] == [1, 2, 2, 3]
