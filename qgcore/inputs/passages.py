"""The passages of one file, from which a query is answered."""

from qgcore.counters import Counters
from qgcore.inputs import rows
from qgcore.inputs.documents import paragraphs as documents
from qgcore.inputs.documents.formats import FORMATS
from qgcore.storage import files, text_files


def read_passages(url: str) -> list[str]:
    """In plain text, blank lines part them; in a file that has none, each line is one."""
    kind, counters = files.suffix(url), Counters()
    if kind in FORMATS and kind != ".txt":
        return [paragraph.text for paragraph in documents.read_paragraphs(url, "", counters)]
    if kind in rows.SUFFIXES:
        return [paragraph.text for paragraph in rows.read_strictly(url, ("passage_text", "passage"))]
    with text_files.open_text(url) as file:
        text = "\n".join(line.strip() for line in file).strip()
    return [" ".join(part.split()) for part in text.split("\n\n" if "\n\n" in text else "\n") if part.strip()]
