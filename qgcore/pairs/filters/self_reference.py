"""Questions about the document itself, such as "What does Figure 3 show?", and not about its subject."""

from collections.abc import Sequence

import regex

from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters.filter import Filter

_NUMBER = r"(?:[A-Z]?\d+(?:[.-]\d+)*[a-z]?|[A-Z](?:\.\d+)+|[IVX]+|[A-H])\b"
_NUMBERED_PART = regex.compile(
    r"\b(?:(?P<display>(?i:figure|fig\.?|table|equation|eq\.|listing|algorithm|example|footnote))"
    rf"|(?i:(?:sub)?section|sec\.|chapter|appendix|annex|paragraph|page))s?\s\(?(?P<number>{_NUMBER})"
)
# What follows a part's number if the part is another work's, as in "Section 5 of the Voting Rights Act".
_OF_ANOTHER_WORK = regex.compile(r"(?:\(\w+\))*,? (?:of|in|to) (?:the |his |her |its )?(?:\d{4} )?[\"“]?\p{Lu}")
# How a document points to one of its own parts.
_POINTS_FROM_BEFORE = regex.compile(
    r"(?:\b(?i:see|cf\.|refer to|(?:described|discussed|shown|presented|explained|given|defined|listed|covered"
    r"|detailed|introduced|reported|summari[sz]ed|set out) in)|\(|(?:^|[.\n] ?)In) ?$"
)
_POINTS_FROM_AFTER = regex.compile(
    r"\)?,? (?:we|above|below|(?:then |also |will |briefly )?(?:describe|discuss|show|present|explain|introduce"
    r"|report|summari[sz]e|outline|review|conclude|compare|illustrate)(?:e?s)?)\b"
)
_VERB = regex.compile(r" (?:\p{Ll}+s|will|shall)\b")
_OTHER_WORK = regex.compile(
    r"\b(?:Act|Amendment|Bible|Bill|Charter|Code|Constitution|Convention|Gospel|Law|Protocol|Treaty"
    r"|[Bb]ankruptcy|constitution|novel|statute|treaty)\b"
)
_DOCUMENT = "paper|article|document|manual|guide|tutorial|chapter|section|subsection|appendix"
# The lookahead tells "this paper shows" from "this paper towel" and "this section of the road".
_SELF_NAME = regex.compile(
    rf"\b(?:this ({_DOCUMENT})|the (?:next|previous|following|preceding|present) ({_DOCUMENT}|table|figure))"
    r"(?=[,.:;)]| (?:\p{Ll}+s|we|you|will|can|to)\b)",
    regex.IGNORECASE,
)
_DOCUMENT_NAME = regex.compile(
    rf"\b(?:this|the(?: next| previous| following| preceding| present)?) ({_DOCUMENT}|table|figure)\b(?! of)",
    regex.IGNORECASE,
)
_THANKS = regex.compile(r"\b(?:[Ww]e|[Tt]he authors?) (?:\w+ ){0,3}(?:thanks?|acknowledges?|grateful)\b")
_ASKS_ABOUT_THANKS = regex.compile(r"\b(?:thank|acknowledg|grateful)")

_REVIEWER = regex.compile(r"\b([Tt]he) reviewer\b")
_WE = regex.compile(r"\b(?:[Ww]e|[Oo]ur)\b")
_SIGNS_OF_A_REVIEW = regex.compile(
    r"\b(?:I(?=['’]| \p{Ll}+)|i(?= \p{Ll}+)|[Mm]y|me|[Tt]he reviewer|bought|purchased?|ordered|[Ll]oved?|loves|stars"
    r"|price|Amazon|stayed|disappointed|happy|pleased)\b"
)


def name_the_author(question: str, paragraph: str) -> str:
    """Replace "the reviewer" with "the author" where it stands for the "we" of a text that is no review.

    The shipped generators learnt to reword the first person from reviews alone.
    """
    return _REVIEWER.sub(r"\1 author", question) if _mistakes_we(question, paragraph) else question


def _mistakes_we(question: str, paragraph: str) -> bool:
    return bool(_REVIEWER.search(question) and _WE.search(paragraph) and not _SIGNS_OF_A_REVIEW.search(paragraph))


def _is_own_part(part: regex.Match[str], paragraph: str) -> bool:
    """Tell whether a numbered part that a question names is the document's own.

    A section or a chapter may be a subject in its own right, as "Chapter 11" is. So it must have a number like 2.1,
    or the paragraph must point to it, or tell what it says without naming a work that it could be a part of.
    """
    name = r"\s".join(map(regex.escape, part[0].split()))
    mentions = list(regex.finditer(rf"\b{name}\b", paragraph, regex.IGNORECASE))
    if any(_OF_ANOTHER_WORK.match(mention.string, mention.end()) for mention in [part, *mentions]):
        return False
    if (part["display"] and part[0][0].isupper()) or "." in part["number"]:
        return True
    return any(
        _POINTS_FROM_BEFORE.search(paragraph, endpos=mention.start())
        or _POINTS_FROM_AFTER.match(paragraph, mention.end())
        or (mention[0][0].isupper() and _VERB.match(paragraph, mention.end()) and not _OTHER_WORK.search(paragraph))
        for mention in mentions
    )


def _names_the_document(question: str, paragraph: str) -> bool:
    """Tell whether a question says "this paper" or "the paper" of a paragraph that calls itself so."""
    nouns = {noun.lower() for noun in _DOCUMENT_NAME.findall(question)}
    return bool(nouns) and any("".join(groups).lower() in nouns for groups in _SELF_NAME.findall(paragraph))


def _answers_from_heading(candidate: Candidate) -> bool:
    """Tell whether a chosen answer lies in the line that names a passage's title and heading, which states nothing."""
    from qgcore.inputs.documents.paragraphs import body  # `--help` does without the document readers

    paragraph = candidate.paragraph
    heading_length = len(paragraph.text) - len(body(paragraph))
    return candidate.start < heading_length and not paragraph.answers


def _self_reference(candidate: Candidate, _kept: Sequence[Candidate]) -> str | None:
    question = candidate.question
    paragraph = candidate.paragraph.text
    answer_part = _NUMBERED_PART.match(candidate.answer.removeprefix("in "))  # as for "Where is the kiln described?"
    parts = [*_NUMBERED_PART.finditer(question), *filter(None, [answer_part])]
    is_about_itself = (
        any(_is_own_part(part, paragraph) for part in parts)
        or _names_the_document(question, paragraph)
        or _answers_from_heading(candidate)
        or (_ASKS_ABOUT_THANKS.search(question) and _THANKS.search(paragraph))
    )
    return "self_reference" if is_about_itself else None


SELF_REFERENCE = Filter(
    "self_reference",
    {"self_reference": "The pair is about the document itself, such as a figure or a heading"},
    check=_self_reference,
    by_default=True,
)
