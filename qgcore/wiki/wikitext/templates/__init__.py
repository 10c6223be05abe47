"""Render the inline templates of English Wikipedia and Wikivoyage as the text that a reader sees.

Each module has a table, `TEMPLATES`, of renderers by name. Some also have `FAMILIES`, by a pattern of names.
"""

import re
from functools import lru_cache

from qgcore.wiki.wikitext.templates import convert, dates, languages, names, numbers, silent, typography
from qgcore.wiki.wikitext.templates.call import Renderer

_MAX_TITLE_CHARACTERS = 255
_MODULES = (convert, dates, languages, names, numbers, typography, silent)
_BY_NAME = {name: renderer for module in _MODULES for name, renderer in module.TEMPLATES.items()}
_FAMILIES = [
    (re.compile(pattern), renderer)
    for module in (languages, typography, silent)
    for pattern, renderer in module.FAMILIES.items()
]


@lru_cache(maxsize=4096)
def find_renderer(name: str) -> Renderer | None:
    """Return the renderer of a template, given its name in lower case, or None if it is not known."""
    if name in _BY_NAME or len(name) > _MAX_TITLE_CHARACTERS:
        return _BY_NAME.get(name)
    return next((renderer for pattern, renderer in _FAMILIES if pattern.fullmatch(name)), None)
