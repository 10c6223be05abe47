"""Read the Markdown cells of a Jupyter notebook. Code cells and their outputs are counted as code."""

import json
import re
from collections.abc import Iterator
from typing import Any

from qgcore.errors import InputError
from qgcore.inputs.documents import html_blocks, markdown
from qgcore.inputs.documents.blocks import Block
from qgcore.inputs.documents.site_source import split_front_matter

_REMOVING_TAGS = frozenset({"remove-cell", "remove_cell", "remove-input", "remove_input"})  # of Jupyter Book, nbconvert
_STYLE = re.compile(r"<style[^<>]*+>([^<]*+)", re.IGNORECASE)


def read_blocks(data: bytes) -> Iterator[Block]:
    cells = _list_cells(json.loads(data))
    sources = ["".join(cell.get("source") or "") for cell in cells]
    if cells and cells[0].get("cell_type") != "code":  # Quarto and MyST keep front matter in the first cell
        front_matter = split_front_matter(sources[0])
        if front_matter.is_draft:
            yield Block("draft")
            return
        yield Block("title", front_matter.title)
        sources[0] = front_matter.body

    # A style in one cell applies to all, but an unclosed tag must not swallow the cells after it.
    markdown_sources = [source for cell, source in zip(cells, sources, strict=True) if cell["cell_type"] == "markdown"]
    stylesheet = "\n".join(sheet for source in markdown_sources for sheet in _STYLE.findall(source))
    for cell, source in zip(cells, sources, strict=True):
        if _is_removed(cell):
            yield Block("hidden")
        elif cell["cell_type"] == "markdown":
            html, comments = markdown.render(source, "notebook", stylesheet)
            yield from html_blocks.read_html(html, [stylesheet])
            yield from comments
        elif cell["cell_type"] == "heading":  # before version 4 of the format
            yield Block("heading", source)
        elif source.strip() or cell.get("input"):
            yield Block("code")


def _list_cells(notebook: Any) -> list[dict[str, Any]]:
    if not isinstance(notebook, dict) or not notebook.keys() & {"cells", "worksheets"}:
        raise InputError("is JSON, but has no cells; give a Jupyter notebook")
    return [cell for sheet in notebook.get("worksheets", [notebook]) for cell in sheet["cells"]]


def _is_removed(cell: dict[str, Any]) -> bool:
    """Tell whether a cell of text is marked to be left off the published page."""
    metadata = cell.get("metadata") or {}
    is_removed = metadata.get("nbsphinx") == "hidden" or not _REMOVING_TAGS.isdisjoint(metadata.get("tags") or ())
    return is_removed and cell["cell_type"] != "code"
