"""A model on an OpenAI-compatible server as a writer. It words the questions; the answers stay ours."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from qgcore.counters import Counters
from qgcore.errors import InputError
from qgcore.pairs import chat
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.settings import GenerateSettings
from qgcore.pairs.writer import GIVEN_ANSWERS, Written
from qgcore.pairs.writers.pivot import PivotSpec, pin_pivot
from qgcore.paragraph import Paragraph
from qgcore.pivot.settings import Decoding
from qgcore.storage import hub
from qgcore.text import sentence_starts

VERSION = 1  # raised when the prompt, or the reading of a reply, changes
REQUESTS_AT_ONCE = 8  # of a process

_REQUESTS_A_BATCH = 64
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
    url: str  # no part of the recipe, so that a run can go on at another address
    model: str
    pivots: PivotSpec | None  # None: the paragraphs come with their answers
    temperature: float
    seed: int

    @property
    def scores(self) -> tuple[str, ...]:
        return ("pivot",) if self.pivots else ()

    def recipe(self) -> dict[str, Any]:
        sampling = {"temperature": self.temperature, "seed": self.seed} if self.temperature else {}
        answers = GIVEN_ANSWERS
        if picker := self.pivots and self.pivots.recipe():
            answers = {"pivots": picker["model"]} | {
                key: picker[key] for key in ("backbone", "tagger", "per_paragraph")
            }
        return {"writer": "server", "version": VERSION, "server_model": self.model, **sampling, **answers}

    def downloads(self) -> list[hub.ModelRef]:
        return self.pivots.downloads() if self.pivots else []

    def load(self, device: str) -> "ServerWriter":
        return ServerWriter(self, device)


def pin_server(settings: GenerateSettings, revisions: Mapping[str, str]) -> ServerSpec:
    """`settings.model` is the server's, so the shipped generator picks any answers."""
    assert settings.writer_url
    pivots = None
    if not settings.given_answers:
        pivots = pin_pivot(replace(settings, writer_url=None, model=hub.SHIPPED_NAME), revisions)
        pivots = replace(pivots, decoding=Decoding(settings.per_paragraph))
    return ServerSpec(settings.writer_url, settings.model, pivots, settings.temperature, settings.seed)


def _given_answers(paragraphs: Sequence[Paragraph]) -> Iterator[Written]:
    candidates = [(index, Candidate(one, *span, "")) for index, one in enumerate(paragraphs) for span in one.answers]
    yield Written(candidates, len(paragraphs))


class ServerWriter:
    def __init__(self, spec: ServerSpec, device: str) -> None:
        self._chat, self._pool = chat.Chat(spec.url, spec.model), ThreadPoolExecutor(REQUESTS_AT_ONCE)
        self._sampling = {"temperature": spec.temperature} | ({"seed": spec.seed} if spec.temperature else {})
        picker = spec.pivots and spec.pivots.load(device)
        self._pick = partial(picker.write, pivots_only=True) if picker else _given_answers

    def write(self, paragraphs: Sequence[Paragraph]) -> Iterator[Written]:
        for picked in self._pick(paragraphs):
            if not picked.candidates:
                yield picked
            for at in range(0, len(picked.candidates), _REQUESTS_A_BATCH):
                some = picked.candidates[at : at + _REQUESTS_A_BATCH]
                counters = self._ask([candidate for _, candidate in some])
                yield Written(some, picked.paragraphs * len(some) / len(picked.candidates), counters)

    def _ask(self, candidates: Sequence[Candidate]) -> Counters:
        """Give each its question, or its fault."""
        counters = Counters()
        for candidate, reply in zip(candidates, self._replies(candidates), strict=True):
            example = None
            if reply.outcome == chat.ANSWERED:
                candidate.question, candidate.finished = question_in(reply)
            else:
                candidate.fault = reply.outcome
                example = f"{candidate.paragraph.document_id}: {candidate.answer[:40]!r}: {reply.text}"
            counters.add("requests", reply.outcome, example=example)
            _count_tokens(reply, counters)
        if any(candidate.fault for candidate in candidates):
            self._require_working(counters)
        return counters

    def _replies(self, candidates: Sequence[Candidate]) -> list[chat.Reply]:
        """No request outlives the failure of another."""
        requests = [self._pool.submit(self._reply, candidate) for candidate in candidates]
        try:
            return [request.result() for request in requests]
        finally:
            wait([request for request in requests if not request.cancel()])

    def _reply(self, candidate: Candidate) -> chat.Reply:
        return self._chat.reply(_prompt(candidate), **self._sampling)

    def _require_working(self, counters: Counters) -> None:
        """A bad reply is put down to its prompt only while the server answers an easy one."""
        reply = self._reply(_TRIAL)
        if reply.outcome != chat.ANSWERED:
            raise InputError(f"{self._chat.url}: writes no question ({reply.text}); check the server and the model")
        counters.add("requests", "trial")
        _count_tokens(reply, counters)


def _prompt(candidate: Candidate) -> str:
    """The sentence tells which of an answer's occurrences is meant."""
    text = candidate.paragraph.text
    edges = [*sentence_starts(text), len(text)]
    start, end = edges[bisect_right(edges, candidate.start) - 1], edges[bisect_right(edges, candidate.end - 1)]
    return _PROMPT.format(text=text, sentence=text[start:end].strip(), answer=candidate.answer)


def question_in(reply: chat.Reply) -> tuple[str, bool]:
    """Less what models put around it, and whether it is whole. Text that asks nothing is left for the filters."""
    lines = [_LABEL.sub("", line).strip() for line in reply.text.splitlines()]
    if not (line := next((line for line in lines if "?" in line), None)):
        return " ".join(reply.text.split()), reply.finished
    if wrapped := _WRAPPED.match(line):
        line = wrapped[2] if "?" not in line[wrapped.end() :] else line
    asked, _, after = line.rpartition("?")
    closing = after[:1] if after.startswith(('"', "”", "’", "'")) else ""
    return " ".join(f"{asked}?{closing}".split()), True


def _count_tokens(reply: chat.Reply, counters: Counters) -> None:
    if reply.tokens:
        counters.add("tokens", "prompt", reply.tokens[0])
        counters.add("tokens", "completion", reply.tokens[1])
    elif reply.outcome == chat.ANSWERED:
        counters.add("tokens", "replies_without_a_count")
