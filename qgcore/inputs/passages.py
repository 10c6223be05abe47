"""The passages of one file, from which a query is answered."""

from qgcore.inputs import documents, rows
from qgcore.storage import files, text_files
from qgcore.tally import Tally


def read_passages(url: str) -> list[str]:
    """In plain text, blank lines part them; in a file that has none, each line is one."""
    kind, tally = files.suffix(url), Tally()
    if kind in (*documents.MARKDOWN, *documents.HTML):
        return [paragraph.text for paragraph in documents.read_paragraphs(url, "", tally)]
    if kind in rows.SUFFIXES:
        return [paragraph.text for paragraph in rows.read_strictly(url, ("passage_text", "passage"))]
    with text_files.open_text(url) as file:
        text = "\n".join(line.strip() for line in file).strip()
    return [" ".join(part.split()) for part in text.split("\n\n" if "\n\n" in text else "\n") if part.strip()]
