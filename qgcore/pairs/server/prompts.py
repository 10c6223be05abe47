"""What is sent to the server: the instructions, the user's examples, and the form that the reply must have."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from qgcore.errors import InputError
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.server.settings import MAX_EXAMPLES
from qgcore.paragraph import Paragraph
from qgcore.progress import log
from qgcore.storage import text_files

Message = dict[str, str]

_PLACEHOLDERS = ("passage", "title", "sentence", "answer", "count")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_TOKENS_PER_REPLY = 256  # with room for scripts that take several tokens for a character
_TOKENS_PER_PAIR = 192

# The passage comes first, so that a server can reuse its work on it for the paragraph's other answers.
_PASSAGE = "Passage:\n{passage}\n\n"
_ANSWER = "Sentence: {sentence}\nAnswer: {answer}\n\n"
_WRITE_QUESTION = "Write one question to which the passage gives exactly this answer, in this sentence. "
_WRITE_PAIRS = (
    "Write {count} questions about different facts of the passage. Give each its answer, which is a few words copied "
    "exactly from the passage. "
)
_DEFAULT_INSTRUCTIONS = (
    "Write in the language of the passage. A question must name its subject, so that it makes sense to someone who has "
    "not seen the passage, and must not contain its answer."
)
_CHECK = _PASSAGE + (
    "Question: {question}\n\nAnswer the question with as few words as possible, copied exactly from the passage. If "
    "the passage does not give the answer, or contradicts the question, leave the answer empty."
)
_TRIAL = Candidate(Paragraph("", "The Tay Bridge was opened in 1887.", "", 0, ""), 29, 33, "")


def _object_schema(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


_STRING = {"type": "string"}
_QUESTION_SCHEMA = _object_schema(question=_STRING)
_ANSWER_SCHEMA = _object_schema(answer=_STRING)
_PAIR_SCHEMA = _object_schema(question=_STRING, answer=_STRING)
# A server without structured output learns the form only from these lines.
_QUESTION_FORM = '\n\nReply in JSON, as {"question": "..."}.'
_ANSWER_FORM = '\n\nReply in JSON, as {"answer": "..."}.'
_PAIRS_FORM = '\n\nReply in JSON, as {"pairs": [{"question": "...", "answer": "..."}]}.'


class Request(NamedTuple):
    """One conversation for the server to complete."""

    paragraph: Paragraph  # which it is about
    messages: list[Message]
    schema: dict[str, Any]  # of the reply
    max_tokens: int  # enough for the reply, without any reasoning


@dataclass(frozen=True)
class Prompt:
    """The user's part in each request. It holds the content of their files, so workers need not read those."""

    text: str = _DEFAULT_INSTRUCTIONS  # instructions, or a whole prompt
    examples: tuple[Candidate, ...] = ()

    @property
    def is_whole(self) -> bool:
        """Whether the text is the whole prompt, and not instructions to put after the passage and the task."""
        return "{passage}" in self.text

    @property
    def needs_answer(self) -> bool:
        """Whether the text can be used only to ask about an answer that is already chosen."""
        return "{answer}" in self.text or "{sentence}" in self.text

    @property
    def asks_for_pairs(self) -> bool:
        """Whether the text can be used only to have the server choose the answers."""
        return "{count}" in self.text or (self.is_whole and not self.needs_answer)

    def for_question(self, candidate: Candidate) -> Request:
        """Build the request for a question about a candidate's answer."""
        template = self.text if self.is_whole else _PASSAGE + _ANSWER + _WRITE_QUESTION + self.text

        def ask(pair: Candidate) -> Message:
            start, end = pair.sentence_span  # it tells which of an answer's occurrences is meant
            sentence = pair.paragraph.text[start:end].strip()
            return _user_message(template + _QUESTION_FORM, pair.paragraph, sentence=sentence, answer=pair.answer)

        messages = []
        for example in self.examples:
            messages += [ask(example), _assistant_message({"question": example.question})]
        return Request(candidate.paragraph, [*messages, ask(candidate)], _QUESTION_SCHEMA, _TOKENS_PER_REPLY)

    def for_pairs(self, paragraph: Paragraph, count: int) -> Request:
        """Build the request for some questions about a paragraph, with answers of the server's choice."""
        text = _DEFAULT_INSTRUCTIONS if self.needs_answer else self.text
        template = (text if self.asks_for_pairs and self.is_whole else _PASSAGE + _WRITE_PAIRS + text) + _PAIRS_FORM
        examples_by_paragraph = defaultdict(list)
        for example in self.examples:
            examples_by_paragraph[example.paragraph].append({"question": example.question, "answer": example.answer})

        messages = []
        for example_paragraph, pairs in examples_by_paragraph.items():
            messages.append(_user_message(template, example_paragraph, count=str(len(pairs))))
            messages.append(_assistant_message({"pairs": pairs}))
        messages.append(_user_message(template, paragraph, count=str(count)))
        schema = _object_schema(pairs={"type": "array", "items": _PAIR_SCHEMA, "maxItems": count})
        return Request(paragraph, messages, schema, _TOKENS_PER_REPLY + count * _TOKENS_PER_PAIR)


def for_check(candidate: Candidate) -> Request:
    """Build the request that has the server answer a candidate's question, without seeing its answer."""
    message = _user_message(_CHECK + _ANSWER_FORM, candidate.paragraph, question=candidate.question)
    return Request(candidate.paragraph, [message], _ANSWER_SCHEMA, _TOKENS_PER_REPLY)


def as_trial(request: Request) -> Request:
    """Copy a request with an easy prompt in place of its own. A server that takes its other fields will answer it."""
    return request._replace(messages=Prompt().for_question(_TRIAL).messages)


def read_prompt(text_url: str | None, examples_url: str | None) -> Prompt:
    """Read the user's prompt and examples, either of which may be left out."""
    text = _read_text(text_url) if text_url else _DEFAULT_INSTRUCTIONS
    return Prompt(text, _read_examples(examples_url) if examples_url else ())


def _read_text(url: str) -> str:
    """Read a prompt's file, and refuse placeholders that could not be filled."""
    with text_files.open_text(url) as file:
        text = "\n".join(line.rstrip() for line in file).strip()
    if not text:
        raise InputError(f"{url}: is empty; write your instructions in it, or leave out prompt")
    for name in _PLACEHOLDER.findall(text):
        if name not in _PLACEHOLDERS:
            known = ", ".join(f"{{{placeholder}}}" for placeholder in _PLACEHOLDERS)
            raise InputError(f"{url}: has the unknown placeholder {{{name}}}; use any of {known}")
    prompt = Prompt(text)
    if prompt.needs_answer and prompt.asks_for_pairs:
        raise InputError(f"{url}: a prompt about one answer gives one question; leave out {{count}}")
    if prompt.is_whole and "{sentence}" in text and "{answer}" not in text:
        raise InputError(f"{url}: has {{sentence}}, and does not show the answer in it; add {{answer}}")
    return text


def _read_examples(url: str) -> tuple[Candidate, ...]:
    """Read a gold file's answerable pairs. Of many, it takes a sample that depends only on the file."""
    from qgcore.datasets import squad  # it imports Arrow

    questions = squad.drop_wrong_offsets([question for question in squad.read_questions(url) if question.answers], url)
    if not questions:
        raise InputError(f"{url}: has no question with an answer; give examples of the pairs that you want")
    if len(questions) > MAX_EXAMPLES:
        log.info("%s: a sample of %d of its %d pairs is shown to the server", url, MAX_EXAMPLES, len(questions))
    examples = []
    for question in squad.subset(questions, MAX_EXAMPLES, seed=0):
        paragraph = Paragraph(question.title, question.context, section="", position=0, document_id="")
        answer = question.answers[0]
        examples.append(Candidate(paragraph, answer.start, answer.end, question.text))
    return tuple(examples)


def _user_message(template: str, paragraph: Paragraph, **values: str) -> Message:
    """Fill a template in one pass, so that braces in the passage, or in JSON that the template shows, stay."""
    values |= {"passage": paragraph.text, "title": paragraph.title}
    return {"role": "user", "content": _PLACEHOLDER.sub(lambda match: values[match[1]], template)}


def _assistant_message(reply: dict[str, Any]) -> Message:
    return {"role": "assistant", "content": json.dumps(reply, ensure_ascii=False)}
