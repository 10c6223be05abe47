"""Decide from CSS whether a visitor can see an element. HTML, Markdown, EPUB and wikitext share these rules."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

Style = dict[str, str]  # values by property, in lower case

# Classes that hide an element in Bootstrap, Tailwind, Bulma, WordPress, Quarto and most themes.
HIDING_CLASSES = frozenset(
    {"d-none", "hidden", "hide", "is-hidden", "invisible", "is-invisible", "content-hidden", "display-none"}
    | {"sr-only", "is-sr-only", "visually-hidden", "visuallyhidden", "screen-reader-text", "element-invisible"}
)
# These show the element again on a wide screen, as in class="d-none d-md-block" or class="hidden md:flex".
_RESPONSIVE_CLASS = re.compile(r"d-(?:sm|md|lg|x+l)-(?!none).+|(?:sm|md|lg|2?xl):(?:block|flex|grid|inline|table).*")

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_BRACE = re.compile(r"([{}])")
_APPLIES_ON_A_DESKTOP = re.compile(r"@(?:supports|layer)\b.*|@media(?: only| screen| all| and|,| ?\(min-width[^)]*\))+")
_IMPORT = re.compile(r"""@import\s*+(?:url\(\s*+)?["']?([^"'()\s;]++)["']?\s*+\)?\s*+(?:all|screen)?\s*+;""")
_DEFINITION = re.compile(r"(?<![\w-])(--[\w-]++)\s*+:([^;{}]{1,60}+)(?=[;}])")
_VARIABLE = re.compile(r"var\(\s*+(--[\w-]++)\s*+(?:,[^()]{0,60})?\)")
_MAX_NESTING_PRODUCT = 10_000  # of the lengths of two lists of selectors
_LENGTH = re.compile(r"(-?(?:\d{1,9}\.?\d{0,9}|\.\d{1,9}))([a-z]*|%)")
_PIXELS_PER_UNIT = {"em": 16, "rem": 16, "pt": 4 / 3, "%": 0.16}
_MAX_UNREADABLE_FONT_PIXELS = 2
_MAX_UNREADABLE_OPACITY = 0.02
_OFF_SCREEN_PIXELS = -900
_EMPTY_CLIP = re.compile(r"rect\((?:[01](?:px)?[ ,]*){4}\)|inset\((?:50|100)%\)")
_NO_SCALE = re.compile(r"scale[xy]?\(0(?:, ?0)?\)")
_TRANSPARENT = re.compile(r"transparent|(?:rgb|hsl)a?\((?:[^,]+,){3} ?0(?:\.0+)?\)|#[0-9a-f]{6}00")
_WHITE = re.compile(r"white|#fff(?:fff)?|rgb\(255,? ?255,? ?255\)")


def parse_style(declarations: str) -> Style:
    """Parse the content of a `style` attribute or of a rule. A value keeps its "!important"."""
    style = {}
    for declaration in _COMMENT.sub("", declarations).lower().split(";"):
        name, colon, value = declaration.partition(":")
        if colon:
            style[name.strip()] = " ".join(value.split())
    return style


def parse_rules(stylesheet: str) -> Iterator[tuple[str, str]]:
    """Yield the selectors and the declarations of each rule that applies on a desktop's screen."""
    # Each open block is a rule's selectors, "" for an at-rule that applies, or None for a block that is skipped.
    open_blocks: list[str | None] = [""]
    parts = _BRACE.split(_COMMENT.sub("", stylesheet).replace("<!--", "").replace("-->", ""))
    for text, brace in zip(parts[::2], parts[1::2], strict=False):
        if brace == "}":
            selectors = open_blocks.pop() if len(open_blocks) > 1 else None
            if selectors:
                yield selectors, text
            continue
        prelude = " ".join(text.rpartition(";")[2].split())
        outer = open_blocks[-1]
        if outer:  # the declarations that stand before a nested rule
            yield outer, text.rpartition(";")[0]
        if outer is None or not prelude:
            open_blocks.append(None)
        elif prelude.startswith("@"):
            open_blocks.append(outer if _APPLIES_ON_A_DESKTOP.fullmatch(prelude.lower()) else None)
        else:
            open_blocks.append(_nest(outer, prelude) if outer else prelude)


def _nest(outer: str, inner: str) -> str | None:
    """Write out the selectors of a nested rule, or return None if they would be too long."""
    if len(outer) * len(inner) > _MAX_NESTING_PRODUCT:
        return None
    parts = [part if "&" in part else f"& {part.strip()}" for part in inner.split(",")]
    return ",".join(part.replace("&", parent.strip()) for parent in outer.split(",") for part in parts)


def imported_sheets(stylesheet: str) -> list[str]:
    """Return the addresses of the sheets that a sheet imports for every medium or for a screen."""
    return _IMPORT.findall(_COMMENT.sub("", stylesheet))


def fill_variables(stylesheets: list[str]) -> list[str]:
    """Put in the value of each custom property to which the sheets give only one."""
    values = defaultdict(set)
    for name, value in _DEFINITION.findall("\n".join(stylesheets)):
        values[name].add(value.strip())

    def fill(use: re.Match[str]) -> str:
        known = values.get(use[1], ())
        return next(iter(known)) if len(known) == 1 else use[0]

    return [_VARIABLE.sub(fill, sheet) for sheet in stylesheets]


def has_hiding_class(classes: Collection[str]) -> bool:
    """Tell whether the classes hide an element by the convention of the common frameworks."""
    return not HIDING_CLASSES.isdisjoint(classes) and not any(map(_RESPONSIVE_CLASS.fullmatch, classes))


def hides(style: Style, *, on_white: bool = False) -> bool:
    """Tell whether a style makes an element's text invisible. `on_white` says that the page behind it is white."""
    return hides_box(style) or hides_text(style, on_white=on_white)


def hides_box(style: Style) -> bool:
    """Tell whether a style hides the element and all that is inside it."""
    if _value(style, "display") == "none" or _value(style, "content-visibility") == "hidden":
        return True
    if _value(style, "mso-hide") == "all":  # hidden text in a page that Word saved
        return True
    if any(name.startswith(("transition", "animation")) for name in style):  # it fades in or slides open
        return False
    if _is_at_most(style, _MAX_UNREADABLE_OPACITY, "opacity"):
        return True
    if _is_at_most(style, _OFF_SCREEN_PIXELS, "left", "right", "top", "margin-left", "text-indent"):
        return True
    if _value(style, "overflow") == "hidden" and _is_at_most(style, 1, "height", "max-height", "width", "max-width"):
        return not any(name.startswith("padding") and "%" in value for name, value in style.items())  # a fixed ratio
    if _EMPTY_CLIP.fullmatch(_value(style, "clip") or _value(style, "clip-path")):
        return True
    return bool(_NO_SCALE.fullmatch(_value(style, "transform")))


def hides_text(style: Style, *, on_white: bool = False) -> bool:
    """Tell whether a style hides text by an inherited property, which an inner element may set again."""
    if _value(style, "visibility") in ("hidden", "collapse"):
        return True
    if _is_at_most(style, _MAX_UNREADABLE_FONT_PIXELS, "font-size"):
        return True
    colour = _value(style, "color")
    background = _value(style, "background-color") or _value(style, "background")
    if not colour or colour in ("inherit", "initial", "unset"):
        return False
    if _TRANSPARENT.fullmatch(colour):
        return not any(name.endswith("background-clip") for name in style)  # else a gradient fills the letters
    if is_white(colour):
        return is_white(background) or (on_white and not background)
    return colour == background


def is_white(colour: str) -> bool:
    return bool(_WHITE.fullmatch(colour))


def _value(style: Style, name: str) -> str:
    return style.get(name, "").partition("!")[0].strip()


def _is_at_most(style: Style, limit: float, *names: str) -> bool:
    """Tell whether any of the properties is a number, or a length in pixels, that does not pass the limit."""
    for name in names:
        length = _LENGTH.fullmatch(_value(style, name)) if name in style else None
        if length and float(length[1]) * _PIXELS_PER_UNIT.get(length[2], 1) <= limit:
            is_relative_to_screen = length[2].startswith("v") and float(length[1]) > 0
            if not is_relative_to_screen:
                return True
    return False
