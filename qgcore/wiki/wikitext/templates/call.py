"""Parse one use of a template into its name and arguments."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import mwparserfromhell
from mwparserfromhell.nodes import Template

from qgcore.wiki.errors import Unrenderable
from qgcore.wiki.wikitext.links import is_slow_to_parse
from qgcore.wiki.wikitext.marks import ANGLE

_MAX_BARS = 200
_SIMPLE_LINK = re.compile(r"\[\[(?:[^][|]*+\||:)?([^][|=]++)\]\]")
_SLOT = re.compile(r"\{([\w|]+)\}")


class Call(NamedTuple):
    """One use of a template. Unnamed arguments are numbered from 1."""

    name: str
    arguments: dict[int | str, str]  # already rendered, and stripped

    def get(self, *keys: int | str) -> str:
        """Return the first of these arguments that is not empty, or ""."""
        for key in keys:
            value = self.arguments.get(key)
            if value:
                return value
        return ""

    def require(self, *keys: int | str) -> str:
        """Return the first of these arguments that is not empty. Without one, the template cannot be rendered."""
        value = self.get(*keys)
        if not value:
            raise Unrenderable
        return value

    def is_on(self, *keys: str) -> bool:
        return self.get(*keys).lower() not in ("", "n", "no", "off", "false", "0")

    def is_off(self, *keys: str) -> bool:
        return bool(self.get(*keys)) and not self.is_on(*keys)

    @property
    def positional(self) -> list[str]:
        """The numbered arguments that are not empty, in order."""
        numbers = sorted(key for key in self.arguments if isinstance(key, int))
        return [self.arguments[number] for number in numbers if self.arguments[number]]

    def fill(self, form: str) -> str:
        """Fill in a form, in which `{1}` is the first argument, and `{text|1}` is whichever of the two is given."""
        return _SLOT.sub(lambda slot: self.require(*map(_key, slot[1].split("|"))), form)


# A form for `Call.fill`, or a function. Either gives wikitext.
Renderer: TypeAlias = str | Callable[[Call], str]


def require_text(text: str) -> str:
    """Return a template's text, unless its arguments gave none."""
    if not text:
        raise Unrenderable
    return text


def join_given(separator: str, *parts: str) -> str:
    """Join the parts that are not empty."""
    return separator.join(part for part in parts if part)


def aliases(table: dict[str, Renderer]) -> dict[str, Renderer]:
    """Spread each key of the form "name, other name" into one key a name."""
    return {name: renderer for names, renderer in table.items() for name in names.split(", ")}


def split_name(body: str) -> tuple[str, str]:
    """Return the name in lower case, and the rest from its first bar. A parser function's name keeps its colon."""
    head, bar, rest = body.partition("|")
    if ":" in head:
        prefix, _, first = head.partition(":")
        if _normalise(prefix) not in ("template", "subst", "safesubst"):
            return _normalise(prefix) + ":", f"|{first}{bar}{rest}"
        head = first
    return _normalise(head), bar + rest


def split_arguments(text: str) -> dict[int | str, str]:
    """Parse arguments such as "|a|b=c". Only a link can hide a bar, so only an unusual link needs the parser."""
    if text.count("|") > _MAX_BARS:
        raise Unrenderable
    if "[[" in text:
        text = "".join(_SIMPLE_LINK.split(text))
    if "[[" in text:
        if is_slow_to_parse(text):
            raise Unrenderable
        template, *rest = mwparserfromhell.parse("{{t" + text.replace("<", ANGLE) + " }}", skip_style_tags=True).nodes
        if rest or not isinstance(template, Template):
            raise Unrenderable
        return {_key(str(item.name)): str(item.value).replace(ANGLE, "<") for item in template.params}
    arguments: dict[int | str, str] = {}
    count = 0
    for argument in text.split("|")[1:]:
        name, equals, value = argument.partition("=")
        if equals:
            arguments[_key(name)] = value
        else:
            count += 1
            arguments[count] = argument
    return arguments


def _key(name: str) -> int | str:
    name = name.strip()
    return int(name) if name.isdecimal() and len(name) < 5 else name


@lru_cache(maxsize=4096)
def _normalise(name: str) -> str:
    return " ".join(name.replace("_", " ").lower().split())
