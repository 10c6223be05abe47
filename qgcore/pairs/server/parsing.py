"""Reading a model's reply: as JSON if it has any, and otherwise from the prose that models put around a question."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from qgcore.metrics.language import QUESTION_MARKS

_OBJECT_START = re.compile(r'\{\s*"')
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_FORM_PLACEHOLDER = "..."  # reasoning often quotes the form that the prompt shows

_BULLET = r"^\s*(?:(?:[>#*-]+|\d+[.)])\s+)?"
_QUESTION_LABEL = re.compile(rf"(?:{_BULLET}\**q|.*\bquestion(?: is| would be| could be)?) ?\d*\**:\**", re.IGNORECASE)
_ANSWER_LABEL = re.compile(rf"{_BULLET}\**(?:final answer|answer|a) ?\d*\**:\**", re.IGNORECASE)
_OFFER = re.compile(r"\s*(?:would you like|do you want|shall i|let me know|does th(?:is|at) help)\b", re.IGNORECASE)
_ENDS_IN_MARK = re.compile(rf"[{QUESTION_MARKS}]\W*$")
_WRAPPED = re.compile(rf"""([*_`]+|["'“„«「])(.*[{QUESTION_MARKS}])(?:\1|[”“»」])""")
_THROUGH_LAST_MARK = re.compile(rf""".*[{QUESTION_MARKS}]["”’“»」']?""")
# An earlier question on the same line, and the sentences that follow it, are the model's own musing.
_MUSING = re.compile(r"^.*\?\s+(?:.*[.!:]\s+)?(?=[\"“*]*[A-Z].*\?)")


def question_in(text: str) -> str:
    """Find the question in a reply. Text that asks nothing is returned as it is, for the filters to reject."""
    objects = _json_objects(text + '"}')  # which closes an object that was cut off within its question
    questions = [value["question"] for value in objects if _has(value, "question")]
    if questions:
        return _trim_question(questions[-1])
    # Reasoning comes before its result, so the last question is the one. A line that goes on after its question mark
    # is more likely the model talking to itself.
    asking = [line for line in text.splitlines() if _THROUGH_LAST_MARK.match(line) and not _OFFER.match(line)]
    likely = [line for line in asking if _ENDS_IN_MARK.search(line) or _QUESTION_LABEL.match(line)] or asking
    return _question_in_line(likely[-1]) if likely else _as_text(text)


def pairs_in(text: str) -> list[tuple[str, str]]:
    """Find the questions and answers in a reply. One that was cut off gives those of its pairs that are whole."""
    objects = list(_json_objects(text))
    lists = [value["pairs"] for value in objects if isinstance(value.get("pairs"), list)]
    pairs = [
        (_trim_question(item["question"]), _as_text(item["answer"]))
        for item in (lists[-1] if lists else objects)
        if _has(item, "question") and _has(item, "answer")
    ]
    return pairs or list(_labelled_pairs(text))


def answer_in(text: str) -> str:
    """Find the answer in a reply. It is empty if the model found none."""
    answers = [value["answer"] for value in _json_objects(text) if "answer" in value]
    if answers:
        return "" if answers[-1] is None else _as_text(answers[-1])
    return _as_text(_ANSWER_LABEL.sub("", text.strip().rpartition("\n")[2]))


def _json_objects(text: str) -> Iterator[dict[str, Any]]:
    """Yield the outermost whole JSON objects within a text, such as one in a code fence or after reasoning."""
    decoder = json.JSONDecoder(strict=False)
    end = 0
    for opening in _OBJECT_START.finditer(text):
        if opening.start() >= end:
            with suppress(ValueError, RecursionError):
                value, end = decoder.raw_decode(text, opening.start())
                yield value


def _has(value: Any, key: str) -> bool:
    return isinstance(value, dict) and isinstance(value.get(key), str | int | float) and value[key] != _FORM_PLACEHOLDER


def _as_text(value: Any) -> str:
    """Put a value on one line, without the halves of characters that JSON's escapes can leave."""
    return _LONE_SURROGATE.sub("\ufffd", " ".join(str(value).split()))


def _question_in_line(line: str) -> str:
    """Take the question out of a line of prose, which may open with a label, a bullet or some musing."""
    return _trim_question(_MUSING.sub("", re.sub(_BULLET, "", _QUESTION_LABEL.sub("", line, count=1))))


def _trim_question(value: Any) -> str:
    """Remove the quotes or emphasis around a question, and whatever follows its last question mark."""
    text = _as_text(value)
    wrapped = _WRAPPED.match(text)
    if wrapped and not _THROUGH_LAST_MARK.match(text[wrapped.end() :]):
        return wrapped[2]
    question = _THROUGH_LAST_MARK.match(text)
    return question[0] if question else text


def _labelled_pairs(text: str) -> Iterator[tuple[str, str]]:
    """Yield the pairs of a reply in prose, in which a line with a labelled answer follows each question."""
    question = ""
    for line in filter(str.strip, text.splitlines()):
        if question and _ANSWER_LABEL.match(line):
            yield _question_in_line(question), _as_text(_ANSWER_LABEL.sub("", line))
            question = ""
        else:
            question = line
