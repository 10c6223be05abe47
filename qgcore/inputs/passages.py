"""Reading the passages of one file outside a job, such as those from which a query is answered."""

from qgcore.counters import Counters
from qgcore.inputs import rows
from qgcore.inputs.documents.formats import FORMATS
from qgcore.inputs.documents.paragraphs import read_document
from qgcore.storage import files, text_files


def read_passages(url: str) -> list[str]:
    """Read a document's blocks or a table's rows. Blank lines part plain text; if it has none, each line is one."""
    suffix = files.suffix(url)
    if suffix in FORMATS and suffix != ".txt":
        return [paragraph.text for paragraph in read_document(url, "", Counters()).paragraphs]
    if suffix in rows.SUFFIXES:
        return [paragraph.text for paragraph in rows.read_strictly(url)]
    text = "\n".join(line.strip() for line in text_files.read_lines(url)).strip()
    separator = "\n\n" if "\n\n" in text else "\n"
    return [" ".join(part.split()) for part in text.split(separator) if part.strip()]
