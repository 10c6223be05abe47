"""Set a page's templates aside at first, and render them only where they turn out to stand in prose."""

import re
from functools import lru_cache

from qgcore.wiki.errors import TooDeep, Unrenderable
from qgcore.wiki.wikitext.marks import ASIDE, BREAK, CALL, CALL_END, CALLS, DISPLAY, GAP, NOTE
from qgcore.wiki.wikitext.tags import cut_hidden_and_unknown
from qgcore.wiki.wikitext.templates import find_renderer
from qgcore.wiki.wikitext.templates.call import Call, split_arguments, split_name
from qgcore.wiki.wikitext.templates.names import LISTINGS
from qgcore.wiki.wikitext.templates.silent import is_dated_tag

MAX_NESTING = 128  # Wikipedia allows 100

_NOTES = re.compile(f"{NOTE}(?:[ {GAP}]*+{NOTE})*+")
_SENTENCE_END = re.compile(r"""(?:^|[.!?。！？]["'”’)]*+) *+$""")
_CONTEXT_CHARACTERS = 24  # enough to see past the footnotes and quote marks around a note
_WRAPPED_WORDS = re.compile(r"\| *+text *+= *+[^\s|]|\|(?: *+1 *+=)?(?=[^|=]*+(?:\||$))[^|]*?\w [a-z]")
_LISTING_CONTENT = re.compile(r"\|\s*+(?:content|description)\s*+=\s*+[^\s|]")


class TemplateExpander:
    """Holds the templates of one page. `text` is the page with a numbered mark in place of each."""

    def __init__(self, text: str, hiding_selectors: frozenset[str] = frozenset()) -> None:
        self.hidden_count = 0  # of the elements that CSS hides, in the page and in the templates rendered so far
        self._hiding_selectors = hiding_selectors
        self._bodies: list[str] = []
        self._characters_left = 16 * len(text) + 10_000  # nested templates that repeat an argument could explode
        self.text = self._cut_hidden(self._set_aside(text))

    def name(self, number: str) -> str:
        return CALLS.sub("…", split_name(self._bodies[int(number)])[0])[:80]

    def wraps_words(self, number: str) -> bool:
        """Tell whether a template has a `text` argument, or an unnamed one that reads as a phrase."""
        return bool(_WRAPPED_WORDS.search(self._bodies[int(number)]))

    def is_described_listing(self, number: str) -> bool:
        """Tell whether a template is one of Wikivoyage's listings, and has prose about its place."""
        body = self._bodies[int(number)]
        return split_name(body.partition("|")[0])[0] in LISTINGS and bool(_LISTING_CONTENT.search(body))

    def expand(self, line: str) -> str:
        """Render the templates in a line of `self.text`. Those that cannot be rendered keep their marks."""
        line = self._expand(line)
        return _NOTES.sub(_replace_note, line) if NOTE in line else line

    def _set_aside(self, text: str) -> str:
        """Replace each template by its mark, innermost first. Braces that never close stay."""
        first, *rest = text.split("{{")
        kept = [first]
        openings = []  # for each template that is open, the index of its braces in `kept`
        for chunk in rest:
            openings.append(len(kept))
            if len(openings) > MAX_NESTING:
                raise TooDeep
            inside, *after_closings = chunk.split("}}", len(openings))
            kept += "{{", inside
            for after in after_closings:
                start = openings.pop()
                mark = f"{CALL}{len(self._bodies)}{CALL_END}"
                self._bodies.append("".join(kept[start + 1 :]))
                kept[start:] = mark, after
        return "".join(kept)

    def _cut_hidden(self, text: str) -> str:
        if "<" not in text:
            return text
        text, hidden_count = cut_hidden_and_unknown(text, self._hiding_selectors)
        self.hidden_count += hidden_count
        return text

    def _expand(self, text: str) -> str:
        return CALLS.sub(self._render, text) if CALL in text else text

    def _render(self, mark: re.Match[str]) -> str:
        body = self._bodies[int(mark[1])]
        constant = _constant_text(body.partition("|")[0])
        if constant:
            return constant
        name, arguments = split_name(body)
        renderer = find_renderer(name)
        if renderer is None:
            return GAP if is_dated_tag(arguments) else mark[0]

        values: dict[int | str, str] = {}
        try:
            for key, value in split_arguments(self._cut_hidden(arguments)).items():
                values[key] = self._expand(value).strip()
            call = Call(name, values)
            text = call.fill(renderer) if isinstance(renderer, str) else renderer(call)
        except (Unrenderable, ArithmeticError):
            return ASIDE if ASIDE in values.values() else mark[0]

        self._characters_left -= len(text)
        if self._characters_left < 0:
            return mark[0]
        if text.startswith("'") or text.endswith("'"):  # its quote marks must not run together with those around it
            return GAP + text + GAP
        return text or GAP


@lru_cache(maxsize=4096)
def _constant_text(head: str) -> str | None:
    """Return a template's text if that does not depend on its arguments, as for most of those in prose."""
    renderer = find_renderer(split_name(head)[0])
    return renderer if isinstance(renderer, str) and "{" not in renderer else None


def _replace_note(note: re.Match[str]) -> str:
    """Cut a note that is attached to a word or lies between sentences. Any other is part of its sentence."""
    start, end = note.span()
    before = note.string[max(start - _CONTEXT_CHARACTERS, 0) : start].replace(GAP, "")
    after = note.string[end : end + _CONTEXT_CHARACTERS].replace(GAP, "")
    if not (before.strip() or after.strip()):
        return DISPLAY
    if before.rstrip("'\"")[-1:] not in ("", " ", "(", "“"):
        return GAP
    next_character = after.lstrip(f" \n'\"“[{BREAK}")[:1]
    return GAP if _SENTENCE_END.search(before) and (not next_character or next_character.isupper()) else ASIDE
