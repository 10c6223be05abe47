from concurrent.futures import ThreadPoolExecutor

import pytest

from qgcore.errors import InputError
from qgcore.inputs.documents.pdf import read_blocks, worker
from tests.qgcore.inputs.documents.pdf.builder import LOCK, WEIR, line, paragraph, pdf_file, stream


def test_forms_that_multiply_are_refused_and_the_next_file_is_read(prose_of, monkeypatch):
    form = "/Subtype/Form /BBox [0 0 612 792] /Resources <</XObject <</X {} 0 R>>>>"
    forms = [stream("/X Do " * 20, form.format(11 + depth)) for depth in range(9)]
    forms.append(stream("0 0 9 9 re f", form.format(4)))
    with monkeypatch.context() as patch:
        patch.setattr(worker, "BASE_SECONDS", 0.1)
        with pytest.raises(InputError, match=r"a\.pdf: takes too much time or memory to read, at page 1"):
            prose_of("/X Do", resources="/XObject <</X 10 0 R>>", objects=forms)
    assert prose_of(paragraph(700, LOCK)) == [LOCK]


def test_a_huge_page_is_drawn_small(prose_of):
    page = paragraph(700, LOCK) + "1 g " + line(600, "The informant was Mara Quill.")
    assert prose_of(page, page="/MediaBox [0 0 2000 9000]") == [LOCK]


def test_threads_read_files_at_once():
    texts = [LOCK, WEIR] * 2
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(lambda text: list(read_blocks(pdf_file(paragraph(700, text)))), texts)
    assert [blocks[0].text for blocks in results] == texts


def test_a_scan_is_refused_with_its_remedy(prose_of):
    with pytest.raises(InputError, match=r"a\.pdf: has no text layer; .* OCR"):
        prose_of("")


def test_pages_without_text_are_reported_by_number():
    pages = [paragraph(700, LOCK), "", line(40, "3", x=300), paragraph(700, WEIR)]
    blocks = list(read_blocks(pdf_file(*pages)))
    assert [block.page for block in blocks if block.kind == "page_without_text"] == [2, 3]
    assert [block.page for block in blocks if block.kind == "prose"] == [1, 4]
