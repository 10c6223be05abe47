import io
import zipfile

import pytest

from qgcore.counters import Counters
from qgcore.inputs.documents.paragraphs import read_document


@pytest.fixture
def counters():
    return Counters()


@pytest.fixture
def read(tmp_path, counters):
    def read_file(name, content, passage_words=0):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_document(str(tmp_path / name), name, counters, passage_words).paragraphs

    return read_file


@pytest.fixture
def texts_of(read):
    return lambda *arguments: [paragraph.text for paragraph in read(*arguments)]


@pytest.fixture
def make_zip():
    def make(members):
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return data.getvalue()

    return make
