"""A model on an OpenAI-compatible server as a writer. It words the questions, and does not choose the answers."""

import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import Any

from qgcore.counters import Counters
from qgcore.errors import InputError
from qgcore.pairs import chat
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.settings import GenerateSettings
from qgcore.pairs.writer import GIVEN_ANSWERS, Written, write_by_kind
from qgcore.pairs.writers.pivot import PivotSpec, pin_pivot
from qgcore.paragraph import Paragraph
from qgcore.pivot.settings import Decoding
from qgcore.storage import hub

VERSION = 1  # raised when the prompt, or the reading of a reply, changes
REQUESTS_AT_ONCE = 8  # from one process

_REQUESTS_PER_BATCH = 64
# The passage comes first, so that a server can reuse its work on it for the paragraph's other answers.
_PROMPT = """Passage:
{text}

Sentence: {sentence}
Answer: {answer}

Write one question to which the passage gives exactly this answer, in this sentence. The question must name its \
subject, so that it makes sense to someone who has not seen the passage, and must not contain the answer. Reply with \
the question alone."""
_LABEL = re.compile(r"^\s*(?:(?:[>#*-]+|\d+[.)])\s+)?(?:\**(?:question|q)\**:\**)?", re.IGNORECASE)
_WRAPPED = re.compile(r"""([*_`]+|["']|“)(.*\?)(?:\1|”)""")
_TRIAL = Candidate(Paragraph("", "The Tay Bridge was opened in 1887.", "", 0, ""), 29, 33, "")


@dataclass(frozen=True)
class ServerSpec:
    """A server's model, and the generator that picks the answers for it, before either is loaded."""

    url: str  # no part of the recipe, so that a run can go on at another address
    model: str
    pivots: PivotSpec | None  # None if the paragraphs come with their answers
    temperature: float
    seed: int

    @property
    def scores(self) -> tuple[str, ...]:
        return ("pivot",) if self.pivots else ()

    def recipe(self) -> dict[str, Any]:
        recipe: dict[str, Any] = {"writer": "server", "version": VERSION, "server_model": self.model}
        if self.temperature:
            recipe |= {"temperature": self.temperature, "seed": self.seed}
        if not self.pivots:
            return recipe | GIVEN_ANSWERS
        picker = self.pivots.recipe()
        recipe["pivots"] = picker["model"]
        return recipe | {key: picker[key] for key in ("backbone", "tagger", "per_paragraph")}

    def downloads(self) -> list[hub.ModelRef]:
        return self.pivots.downloads() if self.pivots else []

    def load(self, device: str) -> "ServerWriter":
        return ServerWriter(self, device)


def pin_server(settings: GenerateSettings, revisions: Mapping[str, str]) -> ServerSpec:
    """Describe the server's writer. `settings.model` is the server's, so the shipped generator picks any answers."""
    assert settings.writer_url
    pivots = None
    if not settings.given_answers:
        pivots = pin_pivot(replace(settings, writer_url=None, model=hub.SHIPPED_NAME), revisions)
        pivots = replace(pivots, decoding=Decoding(per_paragraph=settings.per_paragraph))
    return ServerSpec(settings.writer_url, settings.model, pivots, settings.temperature, settings.seed)


class ServerWriter:
    """A client that asks a server for one question about each answer."""

    def __init__(self, spec: ServerSpec, device: str) -> None:
        self._chat = chat.Chat(spec.url, spec.model)
        self._pool = ThreadPoolExecutor(REQUESTS_AT_ONCE)
        self._sampling = {"temperature": spec.temperature} | ({"seed": spec.seed} if spec.temperature else {})
        self._pick_answers = spec.pivots.load(device).pick_answers if spec.pivots else _take_given_answers

    def write(self, paragraphs: Sequence[Paragraph]) -> Iterator[Written]:
        for picked in write_by_kind(paragraphs, with_answers=_take_given_answers, without_answers=self._pick_answers):
            if not picked.candidates:
                yield picked
            for start in range(0, len(picked.candidates), _REQUESTS_PER_BATCH):
                indexes, answers = zip(*picked.candidates[start : start + _REQUESTS_PER_BATCH], strict=True)
                candidates, counters = self._ask(answers)
                progress = picked.paragraphs * len(candidates) / len(picked.candidates)
                yield Written(list(zip(indexes, candidates, strict=True)), progress, counters)

    def _ask(self, answers: Sequence[Candidate]) -> tuple[list[Candidate], Counters]:
        """Copy each candidate with its question or its fault, and count the requests and their tokens."""
        candidates = []
        counters = Counters()
        for candidate, reply in zip(answers, self._request_all(answers), strict=True):
            if reply.outcome == chat.ANSWERED:
                question, finished = question_in(reply)
                candidates.append(replace(candidate, question=question, finished=finished))
                counters.add("requests", reply.outcome)
            else:
                candidates.append(replace(candidate, fault=reply.outcome))
                example = f"{candidate.paragraph.document_id}: {candidate.answer[:40]!r}: {reply.text}"
                counters.add("requests", reply.outcome, example=example)
            _count_tokens(reply, counters)
        if any(candidate.fault for candidate in candidates):
            counters.add("requests", "trial")
            _count_tokens(self._require_working(), counters)
        return candidates, counters

    def _request_all(self, candidates: Sequence[Candidate]) -> list[chat.Reply]:
        """Send the requests in parallel. None of them outlives the failure of another."""
        requests = [self._pool.submit(self._request, candidate) for candidate in candidates]
        try:
            return [request.result() for request in requests]
        finally:
            wait([request for request in requests if not request.cancel()])

    def _request(self, candidate: Candidate) -> chat.Reply:
        text = candidate.paragraph.text
        start, end = candidate.sentence_span  # it tells which of an answer's occurrences is meant
        prompt = _PROMPT.format(text=text, sentence=text[start:end].strip(), answer=candidate.answer)
        return self._chat.reply(prompt, **self._sampling)

    def _require_working(self) -> chat.Reply:
        """Send an easy prompt. A bad reply is put down to its own prompt only while the server answers this one."""
        reply = self._request(_TRIAL)
        if reply.outcome != chat.ANSWERED:
            raise InputError(f"{self._chat.url}: writes no question ({reply.text}); check the server and the model")
        return reply


def question_in(reply: chat.Reply) -> tuple[str, bool]:
    """Take the question out of what models put around it, and tell whether it is whole.

    Text that asks nothing is returned as it is, for the filters to reject.
    """
    lines = [_LABEL.sub("", line).strip() for line in reply.text.splitlines()]
    line = next((line for line in lines if "?" in line), None)
    if not line:
        return " ".join(reply.text.split()), reply.finished
    wrapped = _WRAPPED.match(line)
    if wrapped and "?" not in line[wrapped.end() :]:
        line = wrapped[2]
    question, _, rest = line.rpartition("?")
    closing_quote = rest[:1] if rest.startswith(('"', "”", "’", "'")) else ""
    return " ".join(f"{question}?{closing_quote}".split()), True


def _take_given_answers(paragraphs: Sequence[Paragraph]) -> Iterator[Written]:
    candidates = [
        (index, Candidate(paragraph, start, end, ""))
        for index, paragraph in enumerate(paragraphs)
        for start, end in paragraph.answers
    ]
    yield Written(candidates, len(paragraphs))


def _count_tokens(reply: chat.Reply, counters: Counters) -> None:
    if reply.tokens:
        prompt_tokens, completion_tokens = reply.tokens
        counters.add("tokens", "prompt", prompt_tokens)
        counters.add("tokens", "completion", completion_tokens)
    elif reply.outcome == chat.ANSWERED:
        counters.add("tokens", "replies_without_a_count")
