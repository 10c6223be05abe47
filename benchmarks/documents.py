"""The speed, memory and output of the document readers, beside those of the PDF libraries that are installed."""

import random
import re
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from benchmarks.measuring import measure_command, seconds
from qgcore.corpus.manifest import read_manifest
from qgcore.counters import Counters
from qgcore.errors import InputError
from qgcore.inputs.documents.paragraphs import body, read_document
from qgcore.paragraph import Paragraph
from qgcore.text import sentences

_PASSAGE_WORDS = 120
_PAGE_COUNTS = (100, 1000)


def compare_libraries(folder: str) -> dict[str, Any]:
    """Time each library on a folder's PDFs, and count the sentences of our passages that its text holds unbroken."""
    paths = _list_files(folder, ".pdf")
    _read_passages(paths[0])  # it starts PDFium's process and loads the dictionary
    passages: dict[Path, list[Paragraph]] = {}
    our_seconds = seconds(lambda: passages.update({path: _read_passages(path) for path in paths}))
    pages = sum(len(_pdfium_pages(path)) for path in paths)
    results: dict[str, Any] = {"files": len(paths), "pages": pages, "pivotqa": {"pages_a_second": pages / our_seconds}}
    for name, read in _LIBRARIES.items():
        if find_spec(name):
            results[name] = _measure_library(read, passages, pages)
    return results


def measure_cost(folder: str, paragraphs: int = 60) -> dict[str, Any]:
    """Compare the time of reading each file with that of generating from it, at the rate of a sample."""
    paths = _list_files(folder, ".pdf", ".docx")
    with tempfile.TemporaryDirectory(prefix="pivotqa-bench-") as scratch:
        measure_command("pivotqa", "extract", *paths, "--workers", 1, "--output", f"{scratch}/passages")
        costs = []
        for size in (1, paragraphs + 1):  # the difference leaves out the loading of the models
            options = ("--sample", size, "--workers", 1, "--output", f"{scratch}/{size}")
            costs.append(measure_command("pivotqa", "generate", f"{scratch}/passages", *options).cpu_seconds)
    passage_seconds = (costs[1] - costs[0]) / paragraphs
    _read_passages(paths[0])
    shares = {path.name: _reading_seconds_a_passage(path) / passage_seconds for path in paths}
    return {"generating_seconds_a_passage": passage_seconds, "reading_over_generating": shares}


def measure_memory(pdf: str) -> dict[str, Any]:
    """Run `extract` on the pages of a PDF, repeated to 100 and to 1,000 pages."""
    import pypdfium2 as pdfium

    results = {}
    source = pdfium.PdfDocument(pdf)
    with tempfile.TemporaryDirectory(prefix="pivotqa-bench-") as scratch:
        for count in _PAGE_COUNTS:
            document = pdfium.PdfDocument.new()
            document.import_pages(source, [index % len(source) for index in range(count)])
            document.save(f"{scratch}/{count}.pdf")
            output = f"{scratch}/{count}"
            usage = measure_command("pivotqa", "extract", f"{output}.pdf", "--workers", 1, "--output", output)
            (summary,) = read_manifest(output)["documents"]
            results[f"{count} pages"] = usage._asdict() | {"passages": summary["passages"]}
    return results


def sample_pages(folder: str, count: int = 3, seed: int = 0) -> list[dict[str, Any]]:
    """Draw pages of each PDF, to be compared with their images: the passages that start there, and the lines lost."""
    rows = []
    for path in _list_files(folder, ".pdf"):
        passages = _read_passages(path)
        kept = _letters("".join(passage.text for passage in passages))
        texts = _pdfium_pages(path)
        pdftext_pages = _pdftext_pages(path) if find_spec("pdftext") else []
        for index in sorted(random.Random(f"{seed} {path.name}").sample(range(len(texts)), min(count, len(texts)))):
            lines = texts[index].splitlines()
            rows.append(
                {
                    "file": path.name,
                    "page": index + 1,
                    "passages": [passage.text for passage in passages if passage.page == index + 1],
                    "kept_words": sum(len(line.split()) for line in lines if _letters(line) and _letters(line) in kept),
                    "lost_lines": [line for line in lines if _letters(line) not in kept],
                    "pdftext_blocks": pdftext_pages[index].split("\n\n") if pdftext_pages else None,
                }
            )
    return rows


def _list_files(folder: str, *suffixes: str) -> list[Path]:
    paths = sorted(path for path in Path(folder).resolve().glob("*") if path.suffix in suffixes)
    if not paths:
        raise InputError(f"{folder}: has no {' or '.join(suffixes)} file")
    return paths


def _read_passages(path: Path) -> list[Paragraph]:
    return read_document(str(path), path.name, Counters(), _PASSAGE_WORDS).paragraphs


def _reading_seconds_a_passage(path: Path) -> float:
    passages: list[Paragraph] = []
    return seconds(lambda: passages.extend(_read_passages(path))) / max(1, len(passages))


def _measure_library(
    read: Callable[[Path], list[str]], passages: dict[Path, list[Paragraph]], pages: int
) -> dict[str, float]:
    texts: dict[Path, list[str]] = {}
    library_seconds = seconds(lambda: texts.update({path: read(path) for path in passages}))
    is_whole = []
    for path, file_passages in passages.items():
        letters = _letters("".join(texts[path]))
        texts_kept = (sentence for passage in file_passages for sentence in sentences(body(passage)))
        is_whole += [_letters(sentence) in letters for sentence in texts_kept]
    return {"pages_a_second": pages / library_seconds, "unbroken_sentences": sum(is_whole) / len(is_whole)}


def _letters(text: str) -> str:
    """Reduce a text to its plain letters, so that spaces, hyphens, ligatures and the marks of notes do not count."""
    return re.sub("[^a-z]", "", text.casefold())


def _pdfium_pages(path: Path) -> list[str]:
    import pypdfium2 as pdfium

    return [page.get_textpage().get_text_range() for page in pdfium.PdfDocument(path)]


def _pdftext_pages(path: Path) -> list[str]:
    from pdftext.extraction import paginated_plain_text_output  # type: ignore[import-not-found]

    return paginated_plain_text_output(str(path))


def _pdfminer_pages(path: Path) -> list[str]:
    from pdfminer.high_level import extract_text  # type: ignore[import-not-found]

    return extract_text(path).split("\f")


def _pdfplumber_pages(path: Path) -> list[str]:
    import pdfplumber  # type: ignore[import-not-found]

    texts = []
    with pdfplumber.open(path) as document:
        for page in document.pages:
            texts.append(page.extract_text(use_text_flow=True))
            page.close()
    return texts


def _docling_pages(path: Path) -> list[str]:
    from docling_parse.pdf_parser import DoclingPdfParser  # type: ignore[import-not-found]

    document = DoclingPdfParser().load(path)
    return ["\n".join(cell.text for cell in page.textline_cells) for _, page in document.iterate_pages()]


_LIBRARIES = {
    "pypdfium2": _pdfium_pages,
    "pdftext": _pdftext_pages,
    "pdfminer": _pdfminer_pages,
    "pdfplumber": _pdfplumber_pages,
    "docling_parse": _docling_pages,
}
