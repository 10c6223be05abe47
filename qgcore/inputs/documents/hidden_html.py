"""Find the elements of an HTML tree that a visitor cannot see, by their attributes and by the page's style sheets.

What a visitor can open, such as a tab or a fold, counts as visible.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import cssselect
from cssselect.parser import CombinedSelector, Tree
from lxml import etree
from lxml.html import HtmlElement

from qgcore import css
from qgcore.errors import InputError

MAX_SELECTOR_TESTS = 5_000_000  # of an element against a part of a selector

_VISIBILITY_PROPERTY = re.compile(
    r"(?<![\w-])(?:display|(?:content-)?visibility|opacity|font-size|color|clip|text-indent|overflow|transform"
    r"|transition|animation|mso-hide|(?:margin-)?left *: *-|top *: *-|right *: *-)",
    re.IGNORECASE,
)
_BACKGROUND = re.compile(r"background(?:-color|-image)? *:([^;}!]*)")
_USER_ACTION = re.compile(r":(?:hover|focus(?:-within|-visible)?|checked|target|active)\b|\[open\]")
_NAME = re.compile(r"[.#][\w-]+")
_NEGATION = re.compile(r"\([^()]*\)|\[[^][]*\]")
_INHERITED = ("visibility", "font-size", "color")
_ALWAYS_SHOWN = ("html", "body", "main")  # pages hide these only until their scripts have loaded
_TRANSLATOR = cssselect.HTMLTranslator()


class _Rule(NamedTuple):
    selector: str
    style: css.Style
    names: frozenset[str]  # the classes and ids that the page must have for the selector to match, as ".a" and "#b"


def find_hidden(tree: HtmlElement, linked_sheets: Sequence[str | None] = ()) -> list[HtmlElement]:
    """Return the hidden elements in document order. A linked style sheet that could not be read is None."""
    sheets = [sheet for sheet in linked_sheets if sheet]
    sheets += [element.text or "" for element in tree.iter("style") if _applies_on_screen(element)]
    on_white = None not in linked_sheets and _has_white_background(tree, sheets)
    styles = _cascade(tree, [rule for sheet in sheets for rule in _read_rules(sheet)], on_white)

    restoring = _find_restoring_ancestors(styles, on_white)
    hidden = []
    for element in tree.iter():
        if not (element.attrib or element in styles):
            continue
        if element.tag in _ALWAYS_SHOWN or element.get("role") == "tabpanel":
            continue
        style = styles.get(element, {})
        if style and css.hides_box(style):
            hidden.append(element)
        elif style and css.hides_text(style, on_white=on_white):
            if not any(_hides_by(name, style, on_white) and element in restoring[name] for name in _INHERITED):
                hidden.append(element)
        elif _is_hidden_by_attribute(element, style):
            hidden.append(element)
    return hidden


def linked_stylesheets(tree: HtmlElement) -> list[str]:
    """Return the addresses of the style sheets that a page links to for a screen."""
    links = [link for link in tree.iter("link") if link.get("rel", "").lower() == "stylesheet"]
    return list(dict.fromkeys(link.get("href", "") for link in links if _applies_on_screen(link)))


def _applies_on_screen(element: HtmlElement) -> bool:
    """Tell whether a <style> or <link> element is meant for a screen."""
    return any(medium.strip() in ("", "all", "screen") for medium in element.get("media", "").lower().split(","))


def _is_hidden_by_attribute(element: HtmlElement, style: css.Style) -> bool:
    if element.get("hidden", "false").lower() not in ("false", "until-found"):
        return True
    return "display" not in style and css.has_hiding_class(element.get("class", "").split())


def _has_white_background(tree: HtmlElement, sheets: list[str]) -> bool:
    """Tell whether the page sets no background but white, so that white text cannot be seen anywhere on it."""
    if tree.xpath("boolean(//@background)"):
        return False
    backgrounds = _BACKGROUND.findall(";".join([*sheets, *tree.xpath("//@style")]).lower())
    backgrounds += [colour.lower() for colour in tree.xpath("//@bgcolor")]
    return all(css.is_white(colour.strip()) or colour.strip() in ("none", "transparent") for colour in backgrounds)


def _hides_by(name: str, style: css.Style, on_white: bool) -> bool:
    """Tell whether one inherited property of a style hides its text."""
    alone = {key: value for key, value in style.items() if key == name or key not in _INHERITED}
    return name in style and css.hides_text(alone, on_white=on_white)


def _find_restoring_ancestors(styles: dict[HtmlElement, css.Style], on_white: bool) -> dict[str, set[HtmlElement]]:
    """For each inherited property, find the elements that hold one which sets it to a visible value."""
    ancestors: dict[str, set[HtmlElement]] = {name: set() for name in _INHERITED}
    for element, style in styles.items():
        for name in _INHERITED:
            is_relative = style.get(name, "inherit").endswith(("inherit", "%", "em")) and "rem" not in style.get(
                name, ""
            )
            if is_relative or _hides_by(name, style, on_white):
                continue
            for ancestor in element.iterancestors():
                if ancestor in ancestors[name]:
                    break
                ancestors[name].add(ancestor)
    return ancestors


@lru_cache(maxsize=16)  # the pages of a site, and the chapters of a book, share their sheets
def _read_rules(sheet: str) -> list[_Rule]:
    rules = []
    for selectors, declarations in css.parse_rules(sheet):
        if _VISIBILITY_PROPERTY.search(declarations) or "background" in declarations:
            style = css.parse_style(declarations)
            for selector in re.split(r",(?![^()]{0,200}\))", selectors):
                names = () if "\\" in selector else _NAME.findall(_NEGATION.sub("", selector))
                rules.append(_Rule(selector.strip(), style, frozenset(names)))
    return rules


def _cascade(tree: HtmlElement, rules: list[_Rule], on_white: bool) -> dict[HtmlElement, css.Style]:
    """Compute the style of each element that has one: by specificity and order, and then by its own attribute."""
    styles: defaultdict[HtmlElement, css.Style] = defaultdict(dict)
    if any(css.hides(rule.style, on_white=on_white) for rule in rules):
        matcher = _Matcher(tree)
        for selector, style in _rank_rules(rules, matcher.names, on_white):
            for element in matcher.match(selector):
                _apply(style, styles[element])
    for element in tree.xpath("//font[@color]"):
        styles[element].setdefault("color", element.get("color").lower())
    for element in tree.xpath("//*[@style]"):
        _apply(css.parse_style(element.get("style")), styles[element])
    return dict(styles)


def _rank_rules(rules: list[_Rule], page_names: set[str], on_white: bool) -> list[tuple[Tree, css.Style]]:
    """Parse the rules that can decide what the page hides, and put them in the order in which they apply."""
    rules = [rule for rule in rules if rule.names <= page_names]
    hiding = [rule for rule in rules if css.hides(rule.style, on_white=on_white)]
    contested = {name for rule in hiding for name in rule.style if _VISIBILITY_PROPERTY.match(f"{name}:-")}
    if contested - {"display"}:
        contested |= {"transition", "animation", "background", "background-color"}

    ranked = []
    for rule in rules:
        if contested.isdisjoint(rule.style):
            continue
        is_hiding = css.hides(rule.style, on_white=on_white)
        # A rule that shows an element when the visitor acts is taken to apply. ":not(x)" stands for "any element".
        text = rule.selector if is_hiding else _USER_ACTION.sub(":not(x)", rule.selector)
        try:
            (selector,) = cssselect.parse(text)
        except (cssselect.SelectorError, ValueError):  # a browser also skips a selector that it does not know
            continue
        if not selector.pseudo_element:
            ranked.append(((text != rule.selector, selector.specificity()), selector.parsed_tree, rule.style))
    return [(selector, style) for _, selector, style in sorted(ranked, key=lambda entry: entry[0])]


def _apply(declared: css.Style, style: css.Style) -> None:
    for name, value in declared.items():
        if "!" in value or "!" not in style.get(name, ""):  # only "!important" overrides "!important"
            style[name] = value


class _Matcher:
    """Matches selectors against a tree, one step at a time. One XPath for a whole selector can take cubic time."""

    def __init__(self, tree: HtmlElement) -> None:
        self._tree = tree
        self._elements = list(tree.iter())
        self._tests = 0
        self._matches: defaultdict[str, set[HtmlElement]] = defaultdict(set)  # by the text of a simple selector
        for element in tree.xpath("//*[@class or @id]"):
            self._matches[f"#{element.get('id', '')}"].add(element)
            for name in element.get("class", "").split():
                self._matches[f".{name}"].add(element)
        self.names = set(self._matches)

    def match(self, selector: Tree) -> set[HtmlElement]:
        if isinstance(selector, CombinedSelector):
            anchors = self.match(selector.selector)
            if not anchors:
                return set()
            return self.match(selector.subselector).intersection(self._reach(anchors, selector.combinator))

        key = selector.canonical().removeprefix("*")
        if key not in self._matches:
            self._count(len(self._elements))
            try:
                self._matches[key] = set(self._tree.xpath(f"descendant-or-self::{_TRANSLATOR.xpath(selector)}"))
            except (cssselect.SelectorError, etree.XPathError):
                self._matches[key] = set()
        self._count(len(self._matches[key]))
        return self._matches[key]

    def _reach(self, anchors: set[HtmlElement], combinator: str) -> set[HtmlElement]:
        """Return the elements that a combinator leads to from any of the anchors."""
        reached: set[HtmlElement] = set()
        pending = list(anchors)
        while pending:
            for element in _neighbours(pending.pop(), combinator):
                if element not in reached:
                    reached.add(element)
                    if combinator in " ~":  # these reach any distance
                        pending.append(element)
        self._count(len(reached))
        return reached

    def _count(self, tests: int) -> None:
        self._tests += tests
        if self._tests > MAX_SELECTOR_TESTS:
            raise InputError(f"its style sheets need over {MAX_SELECTOR_TESTS:,} tests to apply; split it")


def _neighbours(element: HtmlElement, combinator: str) -> Iterator[HtmlElement]:
    if combinator in " >":
        yield from element
    elif element.getnext() is not None:
        yield element.getnext()
