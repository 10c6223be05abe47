"""Every known template, by name or by the pattern of its family."""

import re
from functools import lru_cache

from qgcore.wiki.wikitext.templates import (
    convert,
    dates,
    languages,
    money,
    names,
    numbers,
    science,
    silent,
    sounds,
    typography,
)
from qgcore.wiki.wikitext.templates.call import Renderer

_MODULES = (convert, dates, languages, money, names, numbers, science, sounds, typography, silent)
_BY_NAME = {name: renderer for module in _MODULES for name, renderer in module.TEMPLATES.items()}
_FAMILIES = [
    (re.compile(pattern), renderer)
    for module in (languages, sounds, typography, silent)
    for pattern, renderer in module.FAMILIES.items()
]


@lru_cache(maxsize=4096)
def find_renderer(name: str) -> Renderer | None:
    if name in _BY_NAME or len(name) > 255:  # no title is longer
        return _BY_NAME.get(name)
    return next((renderer for pattern, renderer in _FAMILIES if pattern.fullmatch(name)), None)
