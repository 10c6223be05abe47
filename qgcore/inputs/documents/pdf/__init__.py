"""Read the prose of a PDF that has a text layer.

A PDF holds only characters and their positions. In a process of its own (`worker`), PDFium finds each page's `words`,
`visibility` marks those that a reader cannot see, and `lines` sets the rest into lines. Back in the calling process,
`margins` removes what repeats on every page, `layout` groups the lines into boxes, `roles` says what each box is, and
`flow` joins the boxes into paragraphs.
"""

import pickle
import tempfile
from collections.abc import Iterator
from typing import IO

from qgcore.errors import InputError
from qgcore.inputs.documents.blocks import Block
from qgcore.inputs.documents.pdf import flow, layout, roles, worker
from qgcore.inputs.documents.pdf.margins import Margins
from qgcore.inputs.documents.pdf.page import Page
from qgcore.inputs.documents.wrapping import Unwrapper


def read_blocks(data: bytes) -> Iterator[Block]:
    """Yield the blocks of a PDF. The pages wait in a temporary file, so that only a few are in memory at a time."""
    with tempfile.TemporaryFile() as spool:
        metadata_title = worker.write_pages(data, spool)
        margins = Margins(_load_pages(spool))
        body = layout.find_body_style(_load_pages(spool))
        vocabulary = {word for page in _load_pages(spool) for line in page.lines for word in line.text.split()}
        paragraphs = flow.Flow(Unwrapper(" ".join(vocabulary)))
        classifier = roles.Classifier(body, metadata_title)
        has_text = False
        for page in _load_pages(spool):
            margins.remove_from(page, body.size)
            has_text = has_text or bool(page.lines) or "hidden" in page.left_out
            yield from (Block(kind, page=page.number) for kind in page.left_out)
            for box in classifier.classify(layout.find_boxes(page, body), page):
                yield from paragraphs.add(box)
        yield from paragraphs.finish()
    if not has_text:
        raise InputError("has no text layer; add one with an OCR program, also if its text is garbled when copied")


def _load_pages(spool: IO[bytes]) -> Iterator[Page]:
    spool.seek(0)
    while spool.peek(1):  # type: ignore[attr-defined]
        yield pickle.load(spool)
