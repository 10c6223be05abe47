"""The layouts of gold files in JSON, JSON Lines and Parquet, read as rows of Hugging Face's `squad` layout.

They differ in how deep a question lies. SQuAD has `data`, then `paragraphs`, then `qas`; MRQA and simpletransformers
start at the paragraph; run_qa has flat rows under `data`. So one walk reads them all.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import zip_longest
from typing import Any

from qgcore.datasets.offsets import UNKNOWN, parse_offset
from qgcore.errors import InputError
from qgcore.redaction import redact_link
from qgcore.storage import files, json_stream, tables, text_files

Row = dict[str, Any]
Path = tuple[str | int, ...]  # the keys and indexes that lead to a value

_NESTING = ("data", "paragraphs", "qas")
_INHERITED = ("title", "context", "document_id", "url", "page", "version")
_QUESTION_FIELDS = ("id", "qid", "question", "answers", "detected_answers", "is_impossible", "paragraph_id")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_REMEDY = "each question needs its context, and answers with their text and answer_start"


class NoAnswer(Enum):
    """How a file says that a question has no answer, which tells whether it is meant."""

    DECLARED = auto()  # by is_impossible, by the file's version, or by its being a corpus's row
    EMPTY_LIST = auto()  # as Hugging Face's SQuAD 2.0 has it
    BLANK = auto()  # its answer's text is blank, or its file says that it is SQuAD 1.1
    CONTRADICTED = auto()  # is_impossible is false


class _BadFieldError(Exception):
    path: Path = ()


def read_rows(url: str, need_answers: bool) -> Iterator[Row]:
    """Yield a row for each question. Its `id` is empty if the file gives none, and `no_answer` may be a NoAnswer."""
    last_id = ""
    for place, record in _records(url):
        try:
            for fields, path in _walk(record, {}, ()):
                row = _row(fields, path, need_answers)
                if len(row["context"]) > text_files.MAX_ROW_CHARACTERS:
                    raise text_files.row_too_long(url)
                last_id = row["id"]
                yield row
        except _BadFieldError as error:
            place = place or f"line {json_stream.line_of(url, error.path)}"
            after = f", after question {last_id!r}" if last_id else ""  # a file is often one long line
            raise InputError(f"{url}: {place}: {error}{after}; {_REMEDY}") from error


def _records(url: str) -> Iterator[tuple[str, Any]]:
    """Yield each top-level value with its place, which is empty for a whole JSON file."""
    suffix = files.suffix(url)
    if suffix == ".parquet":
        from qgcore.storage import parquet  # pyarrow loads only for those who need it

        for number, row in enumerate(parquet.read_rows(url, [*_NESTING, *_INHERITED, *_QUESTION_FIELDS]), 1):
            yield f"row {number}", row
    elif suffix in text_files.JSON_LINES:
        for number, value in text_files.read_json_lines(url):
            is_mrqa_header = isinstance(value, dict) and value.keys() == {"header"}
            if not is_mrqa_header:
                yield f"line {number}", value
    else:
        document = text_files.read_json(url)
        if isinstance(document, dict) and document.keys().isdisjoint([*_NESTING, "question"]):
            raise InputError(f"{url}: the field 'data' is missing; give a list of questions, alone or under 'data'")
        yield "", document


def _walk(node: Any, inherited: Row, path: Path) -> Iterator[tuple[Row, Path]]:
    """Yield the fields of each question below a node, with those that it inherits from the levels above."""
    if isinstance(node, list) and not path:
        for index, item in enumerate(node):
            yield from _walk(item, inherited, (index,))
        return
    try:
        if not isinstance(node, dict):
            raise _BadFieldError("an item has the wrong type, where an object should be")
        fields = inherited | {name: node[name] for name in _INHERITED if node.get(name) is not None}
        nested = None if "question" in node else _nested_field(node, path)
        items = _field(node, nested, list) if nested else []
    except _BadFieldError as error:
        error.path = path
        raise
    if not nested:
        yield node | fields, path
        return
    for index, item in enumerate(items):
        yield from _walk(item, fields, (*path, nested, index))


def _nested_field(node: Row, path: Path) -> str | None:
    """Name the list below this level, if there should be one. Each level lies deeper than the one above."""
    deeper = _NESTING[_NESTING.index(str(path[-2])) + 1 :] if len(path) > 1 else _NESTING
    return next((name for name in deeper if name in node), "qas" if deeper == ("qas",) else None)


def _row(fields: Row, path: Path, need_answers: bool) -> Row:
    question_id = _label(fields, "id") or _label(fields, "qid")
    try:
        question = _replace_surrogates(_field(fields, "question", str))
        context = _replace_surrogates(_field(fields, "context", str))
        is_impossible = _is_impossible(fields)
        if is_impossible or (not need_answers and fields.get("answers") is None):
            given = []
        else:
            given = _detected_answers(fields, context, question_id)
            detected_texts = {text for text, _ in given}
            given += [answer for answer in _answers(fields, question_id) if answer[0] not in detected_texts]
    except _BadFieldError as error:
        error.path = path
        raise
    answers = [(text, start) for text, start in given if text.strip()]
    return {
        "id": question_id,
        "title": _label(fields, "title"),
        "document_id": redact_link(_label(fields, "document_id")),
        "url": redact_link(_label(fields, "url")),
        "page": tables.page_number(fields.get("page")),
        "context": context,
        "question": question,
        "answers": {"text": [text for text, _ in answers], "answer_start": [start for _, start in answers]},
        "no_answer": None if answers else _why_no_answer(fields, is_impossible, has_blank=bool(given)),
    }


def _why_no_answer(fields: Row, is_impossible: bool | None, *, has_blank: bool) -> NoAnswer:
    if is_impossible is not None:
        return NoAnswer.DECLARED if is_impossible else NoAnswer.CONTRADICTED
    version = _label(fields, "version").lower().removeprefix("v")
    if version == "2.0" or ("paragraph_id" in fields and not has_blank):
        return NoAnswer.DECLARED
    return NoAnswer.BLANK if has_blank or version == "1.1" else NoAnswer.EMPTY_LIST


def _is_impossible(fields: Row) -> bool | None:
    flag = fields.get("is_impossible")
    if flag in (None, ""):
        return None
    value = tables.truth_value(str(flag))
    if value is None:
        raise _BadFieldError(f"the field 'is_impossible' is {flag!r}, and not true or false")
    return value


def _answers(fields: Row, question_id: str) -> Iterator[tuple[str, int]]:
    """Yield each answer's text and offset, from a list of objects, an object of lists, or a list of texts."""
    for answer in _objects(fields, "answers"):
        if isinstance(answer, str):
            yield _replace_surrogates(answer), UNKNOWN
        else:
            yield _answer_text(answer), _offset(_field(answer, "answer_start", object), question_id)


def _detected_answers(fields: Row, context: str, question_id: str) -> list[tuple[str, int]]:
    """Read MRQA's spans. They include their last character, and the context may spell an answer in another case."""
    if not fields.get("detected_answers"):
        return []
    answers = []
    for answer in _objects(fields, "detected_answers"):
        text = _answer_text(answer)
        for span in _objects(answer, "char_spans")[:1]:
            ends = [span.get("start"), span.get("end")] if isinstance(span, dict) else span
            if not isinstance(ends, list) or len(ends) != 2:
                raise _BadFieldError("the field 'char_spans' has the wrong type")
            start, last = (_offset(end, question_id) for end in ends)
            spelling = context[start : last + 1]
            is_alike = re.findall(r"\w", spelling.casefold()) == re.findall(r"\w", text.casefold())
            answers.append((spelling if is_alike and not context.startswith(text, start) else text, start))
    return answers


def _objects(node: Any, name: str) -> list[Any]:
    """Return a field that is a list of objects, which Hugging Face stores as an object of lists."""
    value = _field(node, name, list | dict)
    if isinstance(value, list):
        return value
    columns = [cells if isinstance(cells, list) else [cells] for cells in value.values()]
    return [dict(zip(value, cells, strict=True)) for cells in zip_longest(*columns)]


def _field(node: Any, name: str, expected_type: Any) -> Any:
    if not isinstance(node, dict):
        raise _BadFieldError(f"an item has the wrong type, where an object with {name!r} should be")
    if name not in node:
        raise _BadFieldError(f"the field {name!r} is missing")
    if not isinstance(node[name], expected_type):
        raise _BadFieldError(f"the field {name!r} has the wrong type")
    return node[name]


def _answer_text(answer: Any) -> str:
    return _replace_surrogates(str(_field(answer, "text", str | int)))  # a table makes a number of a year


def _label(fields: Row, name: str) -> str:
    return "" if fields.get(name) is None else _replace_surrogates(str(fields[name]))


def _replace_surrogates(text: str) -> str:
    """Replace half of an emoji, which JSON can escape but no tokenizer takes, with a character of the same length."""
    return text if text.isascii() else _LONE_SURROGATE.sub("\ufffd", text)


def _offset(value: Any, question_id: str) -> int:
    try:
        return parse_offset(value)
    except ValueError:
        question = f"question {question_id}" if question_id else "a question"
        raise _BadFieldError(f"{question} has the answer_start {value!r}, which is no whole number") from None
