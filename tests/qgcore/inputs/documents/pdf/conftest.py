import pytest

from tests.qgcore.inputs.documents.pdf.builder import pdf_file


@pytest.fixture
def paragraphs_of(read):
    return lambda *pages, **options: read("a.pdf", pdf_file(*pages, **options))


@pytest.fixture
def prose_of(paragraphs_of):
    return lambda *pages, **options: [paragraph.text for paragraph in paragraphs_of(*pages, **options)]


@pytest.fixture
def sections_of(paragraphs_of):
    return lambda *pages, **options: [paragraph.section for paragraph in paragraphs_of(*pages, **options)]


@pytest.fixture
def left_out(counters):
    return counters.counts["left_out"]
