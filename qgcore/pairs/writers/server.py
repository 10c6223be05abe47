"""A model on an OpenAI-compatible server as a writer. It words the questions, and may choose the answers too."""

import json
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from qgcore.datasets import offsets
from qgcore.errors import InputError
from qgcore.metrics.answers import agreement
from qgcore.metrics.language import has_question_mark, is_foreign
from qgcore.pairs.candidate import BAD_REPLY, LONG_ANSWER, NOT_IN_TEXT, Candidate
from qgcore.pairs.server import parsing, prompts
from qgcore.pairs.server.endpoint import Endpoint
from qgcore.pairs.server.session import ANSWERED, Reply, Session
from qgcore.pairs.server.settings import parse_options
from qgcore.pairs.settings import GenerateSettings
from qgcore.pairs.writer import GIVEN_ANSWERS, Written
from qgcore.pairs.writers.pivot import PivotSpec, pin_pivot
from qgcore.paragraph import Paragraph
from qgcore.pivot.metadata import SMALL_NAME
from qgcore.pivot.settings import Decoding
from qgcore.storage import formats, hub
from qgcore.storage.locations import base_name
from qgcore.text import MAX_ANSWER_CHARACTERS, space_out, words

VERSION = 2  # raised when the prompt, or the reading of a reply, changes

_REPLIES_PER_BATCH = 32
_AROUND_AN_ANSWER = " \"'`*“”„«»「」.,;:。，"

Numbered = tuple[int, Candidate]  # with the index of its paragraph


@dataclass(frozen=True)
class ServerSpec:
    """A server's model with the user's prompt, and any generator that picks answers for it, before they are loaded."""

    server: Endpoint
    prompt: prompts.Prompt
    answers_by: str  # auto, generator, server, or given if the paragraphs come with their answers
    pivots: PivotSpec | None  # None if the generator picks no answer
    per_paragraph: int
    prompt_files: Mapping[str, str]  # the names of the files that `prompt` was read from, by setting

    @property
    def scores(self) -> tuple[str, ...]:
        return ("pivot",) if self.pivots else ()

    def recipe(self) -> dict[str, Any]:
        """Describe the writer. The URL is left out, so that a run can go on at another address."""
        recipe: dict[str, Any] = {"writer": "server", "version": VERSION, "server_model": self.server.model}
        if self.server.temperature:
            recipe |= {"temperature": self.server.temperature, "seed": self.server.seed}
        if self.server.options:  # as text, since a fingerprint ignores the order of lists and any key called `name`
            recipe["options"] = json.dumps(self.server.options, sort_keys=True, ensure_ascii=False)
        examples = [(pair.paragraph, pair.start, pair.end, pair.question) for pair in self.prompt.examples]
        contents = {"prompt": self.prompt.text, "examples": examples}
        for setting, name in self.prompt_files.items():
            recipe[setting] = {"name": name, "revision": formats.digest(contents[setting])}

        if self.answers_by == "given":
            return recipe | GIVEN_ANSWERS
        if self.pivots:
            picker = self.pivots.recipe()
            recipe |= {"pivots": picker["model"], "backbone": picker["backbone"], "tagger": picker["tagger"]}
        if self.answers_by != "auto":
            recipe["answers_by"] = self.answers_by
        return recipe | {"per_paragraph": self.per_paragraph}

    def downloads(self) -> list[hub.ModelRef]:
        return self.pivots.downloads() if self.pivots else []

    def load(self, device: str) -> "ServerWriter":
        return ServerWriter(self, device)


def pin_server(settings: GenerateSettings, revisions: Mapping[str, str]) -> ServerSpec:
    """Read the user's prompt and examples, and settle who chooses the answers. It sends no request."""
    assert settings.writer_url
    prompt = prompts.read_prompt(settings.prompt, settings.examples)
    answers_by = "given" if settings.given_answers else settings.answers_by
    if prompt.asks_for_pairs:
        if answers_by in ("given", "generator") or settings.tagger or settings.backbone:
            problem = "has the server choose the answers, which the other settings take from elsewhere"
            raise InputError(f"{settings.prompt}: {problem}; put {{answer}} in it, and no {{count}}")
        answers_by = "server"

    per_paragraph = settings.per_paragraph or Decoding.per_paragraph
    pivots = None
    if answers_by in ("auto", "generator"):  # `settings.model` is the server's, so the small generator picks
        picker = GenerateSettings(model=SMALL_NAME, backbone=settings.backbone, tagger=settings.tagger)
        pivots = pin_pivot(picker, revisions)
        pivots = replace(pivots, decoding=Decoding(per_paragraph=per_paragraph))
    server = Endpoint(
        settings.writer_url,
        settings.model,
        options=parse_options(settings.writer_option),
        temperature=settings.temperature or 0.0,
        requires_temperature=settings.is_given("temperature"),
        seed=settings.seed,
        concurrency=settings.writer_concurrency,
        token_budget=settings.token_budget,
        key_secret=settings.writer_key_secret,
    )
    urls = {"prompt": settings.prompt, "examples": settings.examples}
    prompt_files = {setting: base_name(url) for setting, url in urls.items() if url}
    return ServerSpec(server, prompt, answers_by, pivots, per_paragraph, prompt_files)


class ServerWriter:
    """A writer that asks a server for one question about each answer, or for all the pairs of a paragraph."""

    def __init__(self, spec: ServerSpec, device: str) -> None:
        from qgcore.pairs.server.pool import RequestPool  # the `openai` package is slow to import

        self._spec = spec
        self._pool = RequestPool(spec.server)
        self._generator = spec.pivots.load(device) if spec.pivots else None

    def write(self, paragraphs: Sequence[Paragraph], session: Session | None = None) -> Generator[Written, None, None]:
        """Write the paragraphs' candidates. `session` stores the replies, and counts what they cost."""
        session = session or Session()
        answers: list[Numbered] = []
        for_generator = []
        for_server = []
        for index, paragraph in enumerate(paragraphs):
            if paragraph.answers or self._spec.answers_by == "given":
                answers += [(index, Candidate(paragraph, start, end, "")) for start, end in paragraph.answers]
            elif self._is_for_generator(paragraph):
                for_generator.append(index)
            else:
                for_server.append(index)

        if self._generator and for_generator:
            for batch in self._generator.pick_answers([paragraphs[index] for index in for_generator]):
                answers += [(for_generator[position], candidate) for position, candidate in batch.candidates]
        unwritten = len(paragraphs)
        for batch in self._ask_for_pairs(paragraphs, for_server, session):
            if self._spec.prompt.needs_answer:  # the user's prompt has yet to word the questions
                answers += [(index, candidate) for index, candidate in batch.candidates if candidate.has_answer]
                yield Written([(index, candidate) for index, candidate in batch.candidates if candidate.fault], 0)
            else:
                unwritten -= int(batch.paragraphs)
                yield batch
        if not answers:
            yield Written([], unwritten)
        for candidates in self._ask_for_questions(answers, session):
            yield Written(candidates, unwritten * len(candidates) / len(answers))

    def check(self, candidates: Sequence[Candidate], session: Session | None = None) -> list[Candidate]:
        """Have the server answer each question from its paragraph, and score how well that agrees with the answer."""
        replies = list(self._pool.replies(map(prompts.for_check, candidates), session or Session()))
        checked = []
        for candidate, reply in zip(candidates, replies, strict=True):
            if reply.outcome == ANSWERED:
                score = agreement(candidate.answer, parsing.answer_in(reply.text))
                checked.append(candidate.with_scores(server_round_trip=score))
            else:
                checked.append(replace(candidate, fault=reply.outcome))
        return checked

    def _is_for_generator(self, paragraph: Paragraph) -> bool:
        """Tell whether the generator picks a paragraph's answers. It knows only English, but a tagger may know more."""
        if not self._spec.pivots:
            return False
        return self._spec.answers_by == "generator" or bool(self._spec.pivots.tagger) or not is_foreign(paragraph.text)

    def _ask_for_questions(self, answers: Sequence[Numbered], session: Session) -> Iterator[list[Numbered]]:
        """Have the server word a question for each answer, and yield the candidates in batches."""
        # In the order of the text, a paragraph's requests follow each other, and the server can reuse its work on it.
        answers = sorted(answers, key=lambda numbered: numbered[0])
        requests = (self._spec.prompt.for_question(candidate) for _, candidate in answers)
        with closing(self._pool.replies(requests, session)) as replies:
            worded = (
                (index, _with_question(candidate, reply))
                for (index, candidate), reply in zip(answers, replies, strict=True)
            )
            while batch := list(islice(worded, _REPLIES_PER_BATCH)):
                yield batch

    def _ask_for_pairs(
        self, paragraphs: Sequence[Paragraph], indexes: Sequence[int], session: Session
    ) -> Iterator[Written]:
        """Have the server write the pairs of the paragraphs at these indexes, and yield them in batches."""
        count = self._spec.per_paragraph
        requests = (self._spec.prompt.for_pairs(paragraphs[index], count) for index in indexes)
        with closing(self._pool.replies(requests, session)) as replies:
            answered = zip(indexes, replies, strict=True)
            while batch := list(islice(answered, _REPLIES_PER_BATCH)):
                candidates = [
                    (index, candidate)
                    for index, reply in batch
                    for candidate in _read_pairs(paragraphs[index], reply, count, session)
                ]
                yield Written(candidates, len(batch))


def _with_question(candidate: Candidate, reply: Reply) -> Candidate:
    """Copy a candidate with the reply's question, or with the fault for which it has none."""
    if reply.outcome != ANSWERED:
        return replace(candidate, question="", fault=reply.outcome)
    question = parsing.question_in(reply.text)
    # A question in a reply that was cut off may be part of the model's reasoning, unless the reply is JSON.
    is_whole = not reply.is_cut_off or (reply.text.startswith("{") and has_question_mark(question))
    return replace(candidate, question=question, finished=is_whole)


def _read_pairs(paragraph: Paragraph, reply: Reply, count: int, session: Session) -> list[Candidate]:
    """Turn a reply into up to `count` candidates. A reply without a pair becomes one candidate with that fault."""
    if reply.outcome != ANSWERED:
        return [Candidate(paragraph, 0, 0, "", fault=reply.outcome)]
    pairs = parsing.pairs_in(reply.text)
    if not pairs:
        quoted_reply = f"{paragraph.title or paragraph.document_id}: {reply.text[:200]!r}"
        session.counters.add("server_pairs", "no_pair_in_reply", example=quoted_reply)
        return [Candidate(paragraph, 0, 0, "", fault=BAD_REPLY)]

    candidates: dict[tuple[str, int, int], Candidate] = {}
    for question, answer in pairs:
        candidate = locate_answer(paragraph, question, answer)
        key = question, candidate.start, candidate.end  # which a pair's id is made of
        if key in candidates:
            session.counters.add("server_pairs", "repeated")
        elif len(candidates) == count:
            session.counters.add("server_pairs", "over_per_paragraph")
        else:
            candidates[key] = candidate
            example = f"{question} {answer[:200]!r}" if candidate.fault else None
            session.counters.add("server_pairs", candidate.fault or "found", example=example)
    return list(candidates.values())


def locate_answer(paragraph: Paragraph, question: str, answer: str) -> Candidate:
    """Find the server's answer in its paragraph, allowing for other letter case and for punctuation around it.

    Of several occurrences, the one whose sentence shares the most words with the question is taken.
    """
    if len(answer) > MAX_ANSWER_CHARACTERS:
        return Candidate(paragraph, 0, 0, question, fault=LONG_ANSWER)
    question_words = set(words(space_out(question)))

    def shared_words(candidate: Candidate) -> int:
        start, end = candidate.sentence_span
        return len(question_words.intersection(words(space_out(paragraph.text[start:end]))))

    # A closing full stop is the model's own habit, unless it ends an abbreviation such as "U.S.".
    trimmed = answer if answer.count(".") > 1 and " " not in answer else answer.strip(_AROUND_AN_ANSWER)
    for ignore_case in (False, True):
        places = offsets.occurrences(paragraph.text, trimmed, whole_words=True, ignore_case=ignore_case)
        if places:
            candidates = (Candidate(paragraph, start, start + len(text), question) for start, text in places.items())
            return max(candidates, key=shared_words)
    return Candidate(paragraph, 0, 0, question, fault=NOT_IN_TEXT)
