"""Plausible questions that their paragraph does not answer.

Rules make them from a shard's kept pairs, by a small change or by borrowing a neighbouring paragraph's question, and
the verifier checks each.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice, permutations, zip_longest

import regex

from qgcore.metrics.copying import overlap
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters.foreign import FOREIGN
from qgcore.pairs.filters.selection import Selection
from qgcore.text import words

# For each question and paragraph, by how many logits a reader prefers its best answer to none.
Margins = Callable[[Sequence[tuple[str, str]]], list[float]]

_NEIGHBOURS = 2  # paragraphs on each side
_MIN_OVERLAP = 0.5  # with less, a neighbour's question is plainly about something else

_NAME = regex.compile(r"(?<=[\p{Ll},] )\p{Lu}\w+(?:[ -]\p{Lu}\w+)*")  # not a sentence's first word
_NUMBER = regex.compile(r"(?<![\w.,])[1-9]\d{0,8}(?![.,]?\w)")
_NEGATION = regex.compile(r"(?i) not\b| never\b|(?<!\b(?:ca|wo))n['’]t\b")
_AUXILIARY = regex.compile(r"\b(?:is|are|was|were|did|does|do|has|have|had|would|could)\b(?P<verb>(?= \w+ed\b| an? ))?")
_NEGATABLE = ("what", "which", "who", "why", "where")  # "How many did not..." is seldom asked

_ANTONYM_PAIRS = """
    accept:reject accepted:rejected agreed:disagreed allowed:forbidden allows:prevents always:never ancient:modern
    added:removed above:below before:after began:ended begin:end best:worst better:worse biggest:smallest born:buried
    bought:sold buy:sell built:destroyed build:destroy cheap:expensive common:rare commonly:rarely created:destroyed
    direct:indirect earliest:latest early:late easy:hard east:west eastern:western enter:leave faster:slower first:last
    gain:lose gained:lost good:bad high:low higher:lower highest:lowest hot:cold important:unimportant include:exclude
    included:excluded increase:decrease increased:decreased inside:outside internal:external join:leave joined:quit
    large:small larger:smaller largest:smallest legal:illegal like:dislike long:short longest:shortest main:minor
    major:minor majority:minority maximum:minimum more:less most:least new:old north:south
    northern:southern official:unofficial often:rarely oldest:newest open:close opened:closed popular:unpopular
    positive:negative possible:impossible primary:secondary public:private rise:fall same:opposite similar:different
    start:stop started:stopped strong:weak success:failure successful:unsuccessful support:oppose supported:opposed
    top:bottom upper:lower usually:rarely win:lose winner:loser won:lost
"""
_ANTONYMS = {word: other for pair in _ANTONYM_PAIRS.split() for word, other in permutations(pair.split(":"))}


def add_unanswerable(
    candidates: Sequence[list[Candidate]], selection: Selection, margins: Margins
) -> list[list[Candidate]]:
    """Return each paragraph's scored candidates, with enough unanswerable ones to reach the selection's share.

    Those that the reader turns out to answer are added too, and are rejected when they are judged.
    """
    kept = [[pair for pair in selection.judge(pairs) if not pair.reason] for pairs in candidates]
    kept = [[pair for pair in pairs if FOREIGN not in pair.scores] for pairs in kept]  # the rules are English
    answerable = [[pair for pair in pairs if pair.has_answer] for pairs in kept]
    answerable_count = sum(map(len, answerable))
    given_count = sum(map(len, kept)) - answerable_count  # a gold file's own unanswerable questions
    lacking = max(0, round(answerable_count * selection.unanswerable / (1 - selection.unanswerable)) - given_count)

    extended = [list(pairs) for pairs in candidates]
    proposals = _propose(candidates, answerable)
    while batch := list(islice(proposals, lacking)):
        questions = [(candidate.question, candidate.paragraph.text) for _, candidate in batch]
        for (index, candidate), question, margin in zip(batch, questions, margins(questions), strict=True):
            extended[index].append(candidate.with_scores(reader_margin=margin, overlap=overlap(*question)))
            if margin <= 0:
                lacking -= 1
    return extended


def _propose(
    candidates: Sequence[Sequence[Candidate]], kept: Sequence[Sequence[Candidate]]
) -> Iterator[tuple[int, Candidate]]:
    """Yield new questions with their paragraph's index. The kinds take turns, so that none crowds out the rest."""
    by_kind = defaultdict(list)
    for index, pairs in enumerate(candidates):
        if not pairs:
            continue
        paragraph = pairs[0].paragraph
        known = {tuple(words(pair.question)) for pair in pairs}
        rng = random.Random(paragraph.text)
        proposed = [
            (kind, change(pair.question, paragraph.text, rng))
            for pair in kept[index]
            for kind, change in CHANGES.items()
        ]
        for pair in chain.from_iterable(kept[max(0, index - _NEIGHBOURS) : index + _NEIGHBOURS + 1]):
            if overlap(pair.question, paragraph.text) >= _MIN_OVERLAP:
                proposed.append(("neighbour", pair.question))
        for kind, question in proposed:
            if question and tuple(words(question)) not in known:
                known.add(tuple(words(question)))
                by_kind[kind].append((rng.random(), index, Candidate(paragraph, 0, 0, question)))
    shuffled = [sorted(proposals, key=lambda proposal: proposal[0]) for proposals in by_kind.values()]
    for _, index, candidate in filter(None, chain.from_iterable(zip_longest(*shuffled))):
        yield index, candidate


def _swap_name(question: str, paragraph: str, rng: random.Random) -> str | None:
    """Replace one of the question's names with another of the paragraph's."""
    names = list(_NAME.finditer(question))
    others = [name for name in _NAME.findall(paragraph) if not any(word in question for word in name.split())]
    return _replace(rng.choice(names), rng.choice(others)) if names and others else None


def _swap_number(question: str, paragraph: str, rng: random.Random) -> str | None:
    """Replace a number with one of as many digits from the paragraph, or else with a near one."""
    numbers = list(_NUMBER.finditer(question))
    if not numbers:
        return None
    number = rng.choice(numbers)
    others = [other for other in _NUMBER.findall(paragraph) if len(other) == len(number[0]) and other not in question]
    return _replace(number, rng.choice(others) if others else str(int(number[0]) + rng.randint(1, 9)))


def _negate(question: str, _paragraph: str, _rng: random.Random) -> str | None:
    """Remove the question's negation, or add one."""
    negation = _NEGATION.search(question)
    if negation:
        return _replace(negation, "")
    auxiliary = _AUXILIARY.search(question)
    if not (auxiliary and question.lower().startswith(_NEGATABLE)):
        return None
    # "n't" is right whether the subject or the verb follows, and "not" only before the verb.
    return _replace(auxiliary, auxiliary[0] + ("n't" if auxiliary["verb"] is None else " not"))


def _swap_antonym(question: str, _paragraph: str, rng: random.Random) -> str | None:
    """Replace a word with its opposite."""
    matches = [word for word in regex.finditer(r"\w+", question) if word[0] in _ANTONYMS]
    if not matches:
        return None
    word = rng.choice(matches)
    return _replace(word, _ANTONYMS[word[0]])


def _replace(match: regex.Match[str], text: str) -> str:
    return match.string[: match.start()] + text + match.string[match.end() :]


# Each takes a sound question and its paragraph, and returns one that the paragraph probably does not answer, or None.
CHANGES: dict[str, Callable[[str, str, random.Random], str | None]] = {
    "name": _swap_name,
    "number": _swap_number,
    "negation": _negate,
    "opposite": _swap_antonym,
}
