"""A page's templates: set aside at first, and rendered only where they turn out to stand in prose."""

import re

from qgcore.wiki.errors import TooDeep, Unrenderable
from qgcore.wiki.wikitext.marks import ASIDE, CALL, CALL_END, CALLS, GAP
from qgcore.wiki.wikitext.templates.call import Call, split_arguments, split_name
from qgcore.wiki.wikitext.templates.registry import find_renderer
from qgcore.wiki.wikitext.templates.silent import is_dated_tag

MAX_NESTING = 128  # Wikipedia allows 100


class Templates:
    """`text` is the page with a numbered mark for each template."""

    def __init__(self, text: str) -> None:
        self._bodies: list[str] = []
        self._budget = 16 * len(text) + 10_000  # characters; nested templates that repeat an argument could explode
        first, *rest = text.split("{{")
        kept, openings = [first], []
        for chunk in rest:
            openings.append(len(kept))
            if len(openings) > MAX_NESTING:
                raise TooDeep
            inside, *outside = chunk.split("}}", len(openings))
            kept += "{{", inside
            for after in outside:
                start = openings.pop()
                mark = f"{CALL}{len(self._bodies)}{CALL_END}"
                self._bodies.append("".join(kept[start + 1 :]))
                kept[start:] = mark, after
        self.text = "".join(kept)

    def name(self, number: str) -> str:
        return CALLS.sub("…", split_name(self._bodies[int(number)])[0])[:80]

    def expand(self, text: str) -> str:
        """Render the templates in a piece of `self.text`. Those that cannot be rendered keep their marks."""
        return CALLS.sub(self._render, text) if CALL in text else text

    def _render(self, mark: re.Match[str]) -> str:
        body = self._bodies[int(mark[1])]
        name, arguments = split_name(body)
        renderer = find_renderer(name)
        if renderer is None:
            return GAP if is_dated_tag(arguments) else mark[0]
        if isinstance(renderer, str) and "{" not in renderer:
            return renderer
        values: dict[int | str, str] = {}
        try:
            for key, value in split_arguments(arguments).items():
                values[key] = self.expand(value).strip()
            call = Call(name, values)
            text = call.fill(renderer) if isinstance(renderer, str) else renderer(call)
        except (Unrenderable, ArithmeticError):
            return ASIDE if ASIDE in values.values() else mark[0]
        self._budget -= len(text)
        if self._budget < 0:
            return mark[0]
        # Its quote marks must not run together with those around it.
        return GAP + text + GAP if text.startswith("'") or text.endswith("'") else text or GAP
