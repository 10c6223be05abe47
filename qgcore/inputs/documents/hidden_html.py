"""Find the elements of an HTML tree that a visitor cannot see, by their attributes and by the page's style sheets.

What a visitor can open, such as a tab or a fold, counts as visible.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cssselect
from cssselect.parser import Class, CombinedSelector, Hash, Tree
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
    sheets = css.fill_variables(sheets)
    on_white = None not in linked_sheets and _has_white_background(tree, sheets)
    styles = _cascade(tree, [rule for sheet in sheets for rule in _read_rules(sheet)], on_white)

    hidden = []
    restoring = None
    for element in tree.iter():
        style = styles.get(element)
        if style and css.hides_text(style, on_white=on_white) and not css.hides_box(style):
            restoring = restoring or _find_restoring_ancestors(styles, on_white)
            is_hidden = not any(_hides_by(name, style, on_white) and element in restoring[name] for name in _INHERITED)
        else:
            is_hidden = bool(style and css.hides_box(style)) or _is_hidden_by_attribute(element, style or {})
        if is_hidden and element.tag not in _ALWAYS_SHOWN and element.get("role") != "tabpanel":
            hidden.append(element)
    return hidden


def linked_stylesheets(tree: HtmlElement) -> list[str]:
    """Return the addresses of the style sheets that a page links to or imports for a screen."""
    links = [link for link in tree.iter("link") if link.get("rel", "").lower() == "stylesheet"]
    addresses = [link.get("href", "") for link in links if _applies_on_screen(link)]
    for element in filter(_applies_on_screen, tree.iter("style")):
        addresses += css.imported_sheets(element.text or "")
    return list(dict.fromkeys(addresses))


def _applies_on_screen(element: HtmlElement) -> bool:
    """Tell whether a <style> or <link> element is meant for a screen."""
    return any(medium.strip() in ("", "all", "screen") for medium in element.get("media", "").lower().split(","))


def _is_hidden_by_attribute(element: HtmlElement, style: css.Style) -> bool:
    hidden = element.get("hidden")
    if hidden is not None and hidden.lower() not in ("false", "until-found"):
        return True
    classes = element.get("class")
    return classes is not None and "display" not in style and css.has_hiding_class(classes.split())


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
    if rules:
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
    contested = set()  # the properties by which some rule hides, and which other rules may therefore undo
    for rule in rules:
        if css.hides(rule.style, on_white=on_white):
            contested |= _hiding_properties(rule.style, on_white)
    if "color" in contested:
        contested |= {"background", "background-color"}
    if contested - {"display", *_INHERITED}:
        contested |= {"transition", "animation"}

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


def _hiding_properties(style: css.Style, on_white: bool) -> set[str]:
    """Return the properties that each hide an element alone, or all of them if they hide it only together."""
    return {name for name, value in style.items() if css.hides({name: value}, on_white=on_white)} or set(style)


def _apply(declared: css.Style, style: css.Style) -> None:
    for name, value in declared.items():
        if "!" in value or "!" not in style.get(name, ""):  # only "!important" overrides "!important"
            style[name] = value


class _Matcher:
    """Matches selectors against a tree, one step at a time. One XPath for a whole selector can take cubic time."""

    def __init__(self, tree: HtmlElement) -> None:
        self._tree = tree
        self._size = int(tree.xpath("count(//*)"))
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
            return self._related(self.match(selector.subselector), anchors, selector.combinator)

        key = selector.canonical().removeprefix("*")
        if key not in self._matches:
            try:
                self._matches[key] = self._search(selector)
            except (cssselect.SelectorError, etree.XPathError):
                self._matches[key] = set()
        self._count(len(self._matches[key]))
        return self._matches[key]

    def _search(self, selector: Tree) -> set[HtmlElement]:
        """Match a selector that has no combinator. Most end in a class or an id, and so need no search of the tree."""
        if isinstance(selector, Class | Hash):
            name = f".{selector.class_name}" if isinstance(selector, Class) else f"#{selector.id}"
            return self._matches[name] & self.match(selector.selector)
        self._count(self._size)
        return set(self._tree.xpath(f"descendant-or-self::{_TRANSLATOR.xpath(selector)}"))

    def _related(self, candidates: set[HtmlElement], anchors: set[HtmlElement], combinator: str) -> set[HtmlElement]:
        """Return the candidates that the combinator leads to from any of the anchors."""
        step_back = HtmlElement.getparent if combinator in " >" else HtmlElement.getprevious
        if combinator in ">+":
            return {element for element in candidates if step_back(element) in anchors}

        # Whether the way back from an element meets an anchor. It is remembered, so that no way is walked twice.
        meets_anchor: dict[HtmlElement | None, bool] = {None: False, **dict.fromkeys(anchors, True)}
        for candidate in candidates:
            way = []
            element = step_back(candidate)
            while element not in meets_anchor:
                way.append(element)
                element = step_back(element)
            meets_anchor.update(dict.fromkeys(way, meets_anchor[element]))
        self._count(len(meets_anchor))
        return {element for element in candidates if meets_anchor[step_back(element)]}

    def _count(self, tests: int) -> None:
        self._tests += tests
        if self._tests > MAX_SELECTOR_TESTS:
            raise InputError(f"its style sheets need over {MAX_SELECTOR_TESTS:,} tests to apply; split it")
