"""The formats of an export. To add one, write its `encode` function and list it in FORMATS.

`--help` loads this file, so a function imports any heavy library itself.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

Row = dict[str, Any]


class SourceTraits(NamedTuple):
    """What a format may need to know of the whole input before its first pair."""

    has_unanswerable: bool
    is_gold: bool  # a gold file or a reviewed sheet, and not a corpus


class Format(NamedTuple):
    """One export format."""

    encode: Callable[[Iterable[Row], SourceTraits], Iterable[bytes]]  # turns pairs into a file's bytes
    suffixes: tuple[str, ...] = ()  # the endings that its files may have, among those that name a format
    holds_unanswerable: bool = False  # otherwise questions without an answer are left out, and counted
    mines_negatives: bool = False  # each pair then has `negatives`, a list of passages' texts
    # The output is then a folder of passages and queries. `encode` writes its qrels, from each pair's `relevant` ids.
    is_beir_folder: bool = False

    @property
    def searches(self) -> bool:
        """Whether the export looks for other passages than each pair's own."""
        return self.mines_negatives or self.is_beir_folder


def squad(pairs: Iterable[Row], source: SourceTraits) -> Iterator[bytes]:
    """Encode SQuAD's JSON, with a line for each document."""

    def question(pair: Row) -> Row:
        spans = zip(pair["answers"]["text"], pair["answers"]["answer_start"], strict=True)
        answers = [{"text": text, "answer_start": start} for text, start in spans]
        flag = {"is_impossible": not answers} if source.has_unanswerable else {}
        return {"id": pair["id"], "question": pair["question"].strip(), "answers": answers, **flag}

    yield b'{"version": "%s", "data": [' % (b"v2.0" if source.has_unanswerable else b"1.1")
    documents = groupby(pairs, lambda pair: (pair["document_id"], pair["title"]))
    for index, ((_, title), document_pairs) in enumerate(documents):
        yield f'{"," if index else ""}\n{{"title": {json.dumps(title)}, "paragraphs": ['.encode()
        paragraphs = groupby(document_pairs, lambda pair: (pair["context"], _page(pair)))
        for position, ((context, page), paragraph_pairs) in enumerate(paragraphs):
            paragraph = {"context": context, **page, "qas": list(map(question, paragraph_pairs))}
            yield f"{', ' if position else ''}{json.dumps(paragraph)}".encode()
        yield b"]}"
    yield b"\n]}\n"


def json_lines(rows: Iterable[Row], source: SourceTraits | None = None) -> Iterator[bytes]:
    """Encode each row as a line of JSON."""
    from qgcore.storage import files

    return files.json_lines(rows)


def review_sheet(pairs: Iterable[Row], source: SourceTraits) -> Iterator[bytes]:
    """Encode a sheet for review. A gold file's pairs are already marked to keep."""
    from qgcore.datasets import review

    return review.sheet(pairs, mark="yes" if source.is_gold else "")


def sentence_transformers(pairs: Iterable[Row], source: SourceTraits) -> Iterator[bytes]:
    """Encode training rows for sentence-transformers, which reads the columns by their order."""

    def training_row(pair: Row) -> Row:
        negatives = pair["negatives"]
        names = ["negative"] if len(negatives) == 1 else [f"negative_{index + 1}" for index in range(len(negatives))]
        return {"anchor": pair["question"], "positive": pair["context"], **dict(zip(names, negatives, strict=True))}

    return json_lines(map(training_row, pairs))


def beir_qrels(pairs: Iterable[Row], source: SourceTraits) -> Iterator[bytes]:
    """Encode the table that links each query to the passages that answer it, its own first."""
    yield b"query-id\tcorpus-id\tscore\n"
    for pair in pairs:
        for passage_id in pair["relevant"]:
            yield f"{pair['id']}\t{passage_id}\t1\n".encode()


def beir_query(pair: Row) -> Row:
    return {"_id": pair["id"], "text": pair["question"], "metadata": {"answers": pair["answers"]["text"]}}


def beir_passage(passage: Row) -> Row:
    metadata = {"document_id": passage["document_id"], "url": passage["url"], **_page(passage)}
    return {"_id": passage["id"], "title": passage["title"], "text": passage["text"], "metadata": metadata}


def _page(row: Row) -> Row:
    return {"page": row["page"]} if row.get("page") else {}


_JSON_LINES = (".jsonl", ".ndjson", ".json")  # Hugging Face's tools call such files .json too

FORMATS = {
    "squad": Format(squad, (".json",), holds_unanswerable=True),
    "jsonl": Format(json_lines, _JSON_LINES, holds_unanswerable=True),
    "beir": Format(beir_qrels, is_beir_folder=True),
    "csv": Format(review_sheet, (".csv",)),
    "sentence-transformers": Format(sentence_transformers, _JSON_LINES, mines_negatives=True),
}
