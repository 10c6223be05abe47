"""Work out how Word shows a paragraph or a run, from its styles and its own properties."""

import re
from typing import NamedTuple

from lxml.etree import _Element as Element

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"

_MAX_STYLE_DEPTH = 50  # of styles that are based on others; this also ends a circle of them
_OFF = ("0", "false", "off", "none")
_BODY_OUTLINE_LEVEL = "9"
_KINDS_BY_STYLE_NAME = {
    re.compile(r"title|heading ?\d"): "heading",
    re.compile(r"toc.*|table of (?:figures|authorities)|index ?\d"): "contents",
    re.compile(r".*caption"): "caption",
    re.compile(r"source ?code|html ?preformatted|code(?: ?block)?"): "code",
    re.compile(r"(?:endnote ?)?bibliography"): "bibliography",
    re.compile(r"list ?(?:bullet|number).*"): "item",
}


class Font(NamedTuple):
    """The properties of a run that decide whether it is seen, and whether it looks like a heading."""

    half_points: float = 20
    is_bold: bool = False
    is_underlined: bool = False
    is_capitalised: bool = False
    is_raised: bool = False
    is_hidden: bool = False
    is_struck: bool = False
    colour: str = "auto"
    fill: str = ""  # of its shading
    has_black_highlight: bool = False
    is_shaded: bool = False

    @property
    def is_blacked_out(self) -> bool:
        """Tell whether the text has the colour of a bar behind it. Word adapts its automatic colour only to shading."""
        if self.has_black_highlight:
            return self.colour in ("auto", "000000")
        return self.colour == self.fill


class ParagraphFormat(NamedTuple):
    kind: str  # of its block, as far as styles and numbering tell
    font: Font  # of the runs that set nothing themselves
    list_level: int = 0


class Styles:
    """The styles of a document."""

    def __init__(self, root: Element | None) -> None:
        styles = [] if root is None else root.findall(W + "style")
        self._styles = {style.get(W + "styleId"): style for style in styles}
        self._default_id = ""
        for style in styles:
            if style.get(W + "type") == "paragraph" and style.get(W + "default") in ("1", "true"):
                self._default_id = style.get(W + "styleId")
        defaults = None if root is None else root.find(f"{W}docDefaults/{W}rPrDefault/{W}rPr")
        self.default_font = _apply_run_properties(defaults, Font())
        self._formats: dict[tuple[str, Font], ParagraphFormat] = {}

    def paragraph_format(self, properties: Element | None, base_font: Font) -> ParagraphFormat:
        style_id = child_value(properties, "pStyle") or self._default_id
        return _apply_paragraph_properties(properties, self.style_format(style_id, base_font))

    def run_font(self, properties: Element | None, paragraph_font: Font) -> Font:
        style_id = child_value(properties, "rStyle")
        font = self.style_format(style_id, paragraph_font).font if style_id else paragraph_font
        return _apply_run_properties(properties, font)

    def style_format(self, style_id: str, base_font: Font) -> ParagraphFormat:
        """Apply a style of any type, after those that it is based on."""
        key = (style_id, base_font)
        if key not in self._formats:
            lineage = [style_id]
            while lineage[-1] in self._styles and len(lineage) < _MAX_STYLE_DEPTH:
                lineage.append(child_value(self._styles[lineage[-1]], "basedOn"))
            paragraph = ParagraphFormat("prose", base_font)
            for ancestor_id in reversed(lineage):
                paragraph = self._apply_style(ancestor_id, paragraph)
            self._formats[key] = paragraph
        return self._formats[key]

    def _apply_style(self, style_id: str, paragraph: ParagraphFormat) -> ParagraphFormat:
        style = self._styles.get(style_id)
        if style is not None:
            paragraph = _apply_paragraph_properties(style.find(W + "pPr"), paragraph)
            paragraph = paragraph._replace(font=_apply_run_properties(style.find(W + "rPr"), paragraph.font))
        name = (child_value(style, "name") or style_id).lower()
        for pattern, kind in _KINDS_BY_STYLE_NAME.items():
            if pattern.fullmatch(name):
                return paragraph._replace(kind=kind)
        return paragraph


def child_value(parent: Element | None, name: str) -> str:
    """Return the `w:val` of a child, or "" if there is none."""
    child = None if parent is None else next(parent.iterchildren(W + name), None)
    return "" if child is None else child.get(W + "val", "")


def is_dark(shading: Element | None) -> bool:
    """Tell whether a `w:shd` element puts any colour but white behind its text."""
    if shading is None:
        return False
    has_pattern = shading.get(W + "val", "clear") not in ("clear", "nil")
    return has_pattern or shading.get(W + "fill", "auto").lower() not in ("auto", "ffffff")


def _fill(shading: Element) -> str:
    return shading.get(W + "fill", "").lower().replace("auto", "")


def _apply_paragraph_properties(properties: Element | None, paragraph: ParagraphFormat) -> ParagraphFormat:
    if properties is None:
        return paragraph
    kind, font, list_level = paragraph
    for setting in properties.iterchildren(W + "outlineLvl", W + "numPr", W + "shd"):
        if setting.tag == W + "shd":
            font = font._replace(is_shaded=True, fill=_fill(setting)) if is_dark(setting) else font
        elif setting.tag == W + "numPr" and kind in ("prose", "item"):
            kind = "prose" if child_value(setting, "numId") == "0" else "item"
            list_level = int(child_value(setting, "ilvl") or 0)
        elif setting.get(W + "val") == _BODY_OUTLINE_LEVEL and kind == "heading":
            kind = "prose"
    return ParagraphFormat(kind, font, list_level)


def _apply_run_properties(properties: Element | None, font: Font) -> Font:
    if properties is None:
        return font
    changes: dict = {}
    for setting in properties:
        value = setting.get(W + "val", "true").lower()
        match setting.tag.removeprefix(W):
            case "sz" if value.replace(".", "", 1).isdecimal():
                changes["half_points"] = float(value)
            case "b":
                changes["is_bold"] = value not in _OFF
            case "u":
                changes["is_underlined"] = value not in _OFF
            case "caps" | "smallCaps":
                changes["is_capitalised"] = changes.get("is_capitalised") or value not in _OFF
            case "vertAlign":
                changes["is_raised"] = value == "superscript"
            case "vanish":
                changes["is_hidden"] = value not in _OFF
            case "strike" | "dstrike":
                changes["is_struck"] = changes.get("is_struck") or value not in _OFF
            case "color":
                changes["colour"] = value
            case "shd" if is_dark(setting):
                changes["is_shaded"] = True
                changes["fill"] = _fill(setting)
            case "highlight" if value not in ("none", "white"):
                changes["is_shaded"] = True
                changes["has_black_highlight"] = value == "black"
    return font._replace(**changes) if changes else font
