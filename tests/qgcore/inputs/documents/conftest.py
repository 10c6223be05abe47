import pytest

from qgcore.counters import Counters
from qgcore.inputs.documents.paragraphs import read_paragraphs


@pytest.fixture
def counters():
    return Counters()


@pytest.fixture
def read(tmp_path, counters):
    def read_file(name, content, passage_words=0):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_paragraphs(str(tmp_path / name), name, counters, passage_words))

    return read_file


@pytest.fixture
def texts_of(read):
    return lambda *arguments: [paragraph.text for paragraph in read(*arguments)]
