"""Rewrite or cut the marks that site generators add to Markdown, and that no plug-in of the parser knows.

They are those of MkDocs and Python-Markdown, Docusaurus and MDX, Hugo, Jekyll, MyST, Pandoc and Obsidian.
"""

import re
from collections.abc import Callable

from qgcore import css
from qgcore.inputs.documents import sphinx
from qgcore.inputs.documents.blocks import HOLE, is_finished

_Rule = tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]

HIDDEN = "\n<p hidden>hidden</p>\n\n"  # stands for text that is cut here, so that it is counted with hidden HTML

_EMPTY_CODE = "\n```\n```\n"
_BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
_ATTRIBUTES = rf"""(?:\s(?:[^<>"'{{}}]|"[^"]*+"|'[^']*+'|{_BRACES})*+)?/?"""
_COMPONENT = r"[A-Z][\w.]*+"
_HTML_WRAPPER = rf"</?(?:div|details|section|aside|center){_ATTRIBUTES}>"
_WRAPPER = rf"</?{_COMPONENT}{_ATTRIBUTES}>|{_HTML_WRAPPER}"
_SHORTCODE = r"\{\{[<%](?:[^{}]|\{(?!\{)|\}(?!\}))*+\}\}"
_LIQUID = r"\{%(?:[^%{]|%(?!\})|\{(?!%))*+%\}"
_OPTIONS = r"(?:\n[ \t]*+:[\w-]++:(?: .*+)?$)*+"
_MAX_LABEL_WORDS = 8

_COMPONENT_END = re.compile(rf"^[ \t]*+</{_COMPONENT}>[ \t]*+$", re.MULTILINE)
_WRAPPER_LINE = re.compile(
    rf"^[ \t]*+(?:(?:{_WRAPPER}|{_SHORTCODE}|{_LIQUID}|\{{:[^{{}}\n]*+\}})[ \t]*+)++$", re.MULTILINE
)
_OPENING_TAG = re.compile(rf"<([a-z]\w*+)(?=\s)({_ATTRIBUTES})>")
_STYLE_ATTRIBUTE = re.compile(r"""\bstyle=(?:"([^"]*)|'([^']*)|\{\{([^{}]*))""")
_CLASS_ATTRIBUTE = re.compile(r"""\bclass(?:Name)?=\{?["']?([^"'=]*)""")
_QUOTED = re.compile(r""""[^"]*+"|'[^']*+'""")
_COLON_FENCE = re.compile(r"[ \t]*+:{3,}+ *+(.*)")
_ATTRIBUTE_LIST = re.compile(r"\{:([^{}\n]*+)\}\s*+\Z|\A\s*+\{:([^{}\n]*+)\}")
_INLINE_MARK = re.compile(r"\{|\]\[|\[\[|:[a-z]|\+\+|==|\^\^")  # each of the inline rules needs one of these
_CODE_SPAN = re.compile(r"(?<!`)(`++)(?:(?!(?<!`)\1(?!`)).){1,2000}+\1", re.DOTALL)


def has_components(text: str) -> bool:
    """Tell whether the text is MDX, whatever its file's name."""
    return bool(_COMPONENT_END.search(text))


def rewrite_lines(text: str, stylesheet: str = "") -> str:
    """Rewrite the marks that fill whole lines. This may also change fenced code, which is left out anyway."""
    text = _cut_hidden_blocks(text)
    marked = _OPENING_TAG.sub(_mark_hidden_tag, text)
    # Markdown inside a wrapper is parsed only if the wrapper goes, or stands alone. It stays if it may hide its text.
    may_hide = marked != text or stylesheet or "<style" in text
    text = _apply(_BLOCK_RULES, marked)
    text = _WRAPPER_LINE.sub(_isolate_wrappers if may_hide else "", text)
    return _apply(_LINE_RULES, text)


def rewrite_inline(text: str) -> str:
    """Rewrite the source of one paragraph. What stands in a code span is left as it is."""
    if not _INLINE_MARK.search(text):  # most paragraphs
        return text
    text = _apply([_ROLE_RULE], text)
    parts = []
    position = 0
    for span in _CODE_SPAN.finditer(text):
        parts += [_apply(_INLINE_RULES, text[position : span.start()]), span[0]]
        position = span.end()
    return "".join([*parts, _apply(_INLINE_RULES, text[position:])])


def _apply(rules: list[_Rule], text: str) -> str:
    for pattern, replacement in rules:
        text = pattern.sub(replacement, text)
    return text


def _hides(attributes: str) -> bool:
    """Tell whether attributes hide their element. They may be written as in HTML, JSX, or Pandoc's braces."""
    style = _STYLE_ATTRIBUTE.search(attributes)
    if style:
        declarations = style[1] or style[2] or ""
        if style[3]:  # a JavaScript object, such as {fontSize: 0, color: "red"}
            declarations = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", re.sub("[\"']", "", style[3])).replace(",", ";")
        if css.hides(css.parse_style(declarations)):
            return True
    words = _QUOTED.sub("", attributes).split()
    classes = [word[1:] for word in words if word.startswith(".")]
    classes += " ".join(_CLASS_ATTRIBUTE.findall(attributes)).split()
    return css.has_hiding_class(classes) or any(word in ("hidden", "hidden=", "hidden={true}") for word in words)


def _mark_hidden_tag(tag: re.Match[str]) -> str:
    """Reduce a tag that hides its text to the one form that survives the later rules. Code spans keep their tags."""
    is_code = tag.string[tag.start() - 1 : tag.start()] == "`"
    if is_code or tag[2].endswith("/") or "tabpanel" in tag[2] or not _hides(tag[2]):
        return tag[0]
    return f'<{tag[1]} hidden="hidden" >'


def _isolate_wrappers(line: re.Match[str]) -> str:
    return f"\n{''.join(re.findall(_HTML_WRAPPER, line[0]))}\n"


def _cut_hidden_blocks(text: str) -> str:
    """Cut the paragraphs that kramdown's attributes hide, and the blocks that a fence of colons hides."""
    if "{:" in text:
        paragraphs = text.split("\n\n")
        for index, paragraph in enumerate(paragraphs):
            attributes = _ATTRIBUTE_LIST.search(paragraph)
            if attributes and _hides(attributes[1] or attributes[2] or "") and "```" not in paragraph:
                paragraphs[index] = HIDDEN
        text = "\n\n".join(paragraphs)
    if ":::" not in text:
        return text

    kept = []
    depth = 0  # of the fences that are open within a hidden block
    for line in text.split("\n"):
        fence = _COLON_FENCE.match(line)
        if depth:
            if fence:
                depth += 1 if fence[1].strip() else -1
        elif fence and _is_hidden_fence(fence[1]):
            kept.append(HIDDEN)
            depth = 1
        else:
            kept.append(line)
    return "\n".join(kept)


def _is_hidden_fence(opening: str) -> bool:
    """Judge what follows the colons: MyST's "{only} internal", or Pandoc's "{.hidden}" or "hidden"."""
    inside, _, argument = opening.strip().removeprefix("{").partition("}")
    return sphinx.is_hidden(inside, argument) or _hides(inside)


def _admonition_text(title: str | None) -> str:
    """Return an admonition's title if it is the admonition's very text, and not a label."""
    title = (title or "").strip().strip('[]"')
    return title if is_finished(title) or len(title.split()) > _MAX_LABEL_WORDS else ""


def _shortcode_text(shortcode: re.Match[str]) -> str:
    """Return the words of one of Hugo's shortcodes, if it states them."""
    source = shortcode[0]
    stated = re.search(r'\b(?:text|title)="([^"]*)"', source) or re.search(r'\bterm_id="([^"]*)"', source)
    page = re.match(r'\{\{. *(?:rel)?ref +"(?:[^"]*/)?([^"/.#]*)', source)
    words = stated or page
    if words:
        return words[1]
    return HOLE if re.match(r"\{\{. *param\b", source) else ""


def _role_text(role: re.Match[str]) -> str:
    return "" if role[1].startswith("cite") else f"`{sphinx.role_text(role[1], role[2])}`"


def _rule(pattern: str, replacement: str | Callable[[re.Match[str]], str]) -> _Rule:
    return re.compile(pattern, re.MULTILINE), replacement


_BLOCK_RULES = [
    # MyST's directives that hold no prose, the highlighted code of Jekyll and Hugo, and mkdocstrings
    _rule(rf"^(:{{3,}}+) ?\{{(?:{sphinx.NOT_PROSE.pattern})\}}.*+\n(?:(?!:::).*+\n)*+\1", _EMPTY_CODE),
    _rule(r"^[ \t]*+\{[{%][<%-]? *highlight\b.*+\n(?:(?!.*highlight\b.*[%>]\}).*+\n)*+.*+$", _EMPTY_CODE),
    _rule(r"^ {0,3}::: [\w]++\.[\w.]++$(?:\n[ \t]++\S.*+)*+", _EMPTY_CODE),
    # Admonitions: ":::note" and "/// note", then "!!! note" and tabs, then "> [!NOTE]"
    _rule(
        rf"^([ \t]*+)(?::{{3,}}+|/{{3,}}+) ?(?:\{{[^{{}}\n]*+\}}|[\w-]*+)(?: \|)?(.*+){_OPTIONS}",
        lambda match: f"\n{match[1]}{_admonition_text(match[2])}",
    ),
    _rule(
        r"""^([ \t]*+)(?:(?:!!!|\?\?\?\+?) ?[\w-]++|===[+!]* (?="))(?:[\w ]*+("[^\n]*+)|(.*+))$""",
        lambda match: f'{match[1]}!!! note ""\n{match[1]}    {_admonition_text(match[2] or match[3])}',
    ),
    _rule(r"^([ \t]*+>[ \t]*+)\[![\w-]++\][+-]?(.*+)", lambda match: match[1] + _admonition_text(match[2])),
]
_LINE_RULES = [
    # Tables of contents, abbreviations, MyST's targets, and includes
    _rule(r"^[ \t]*+(?:\[TOC\]|\[\[_?(?i:toc)_?\]\]|\*\[[^]\n]++\]:.*+|\([\w.:-]++\)=|-+8<-+.*+|\{!.*!\})[ \t]*+$", ""),
    # Two blank lines would end an admonition
    _rule(r"\n(?:[ \t]*+\n){2,}", "\n\n"),
]
_ROLE_RULE = _rule(r"(?<![`\w])\{([\w:-]++)\}`([^`]++)`", _role_text)
_INLINE_RULES = [
    # A link whose address is a template
    _rule(r"\]\((?:\{\{[^{}]*+\}\}|\{%[^{}]*%\})[^()]*+\)", "](#)"),
    # A link whose reference another file defines. Its text may end in a code span, which comes before this part.
    _rule(r"((?<![\w\]])\[(?!\^)[^][]++|\A)\]\[(?!\^|\d++\])[^][]*+\]", r"\1](#)"),
    # Shortcodes, Liquid's tags, variables, and JSX's spaces and attributes
    _rule(_SHORTCODE, _shortcode_text),
    _rule(_LIQUID, ""),
    _rule(r"\{\{[^{}]*+\}\}|\{(?:props|frontMatter)\.[\w.]++\}", HOLE),
    _rule(r"""\{(["']) \1\}""", " "),
    _rule(rf"<({_COMPONENT}|[a-z]++)(?=\s[^<>]*=\{{){_ATTRIBUTES}>", r"<\1 jsx>"),
    # Obsidian's embeds and links
    _rule(r"!\[\[[^][]++\]\]", ""),
    _rule(r"\[\[(?:[^][|]++\|)?([^][|]++)\]\](?![(\[])", r"\1"),
    # A span that Pandoc's attributes hide
    _rule(r"\[[^][]*+\]\{([^{}]*+)\}", lambda match: "<span hidden>hidden</span>" if _hides(match[1]) else match[0]),
    # Attribute lists, at the end of a line and after an element
    _rule(r"(?: #++)? ?\{(?::| ?[#.][A-Za-z]| ?[a-z-]++=(?=[^{}]*+\}))[^{}]*+\}(?=\s*$)", ""),
    _rule(r"(?:(?<=[)\]*:])|\A)\{(?::| ?[#.][A-Za-z]| ?[a-z-]++=)[^{}]*+\}", ""),
    # Emoji and icons, keys such as ++ctrl+c++, and ==highlights==
    _rule(r"(?<![\w:]):(?:(?:material|octicons|fontawesome|simple)-[\w-]++|[a-z][a-z0-9_]{2,}+):(?![\w:])", ""),
    _rule(r"(?<![\w+])\+\+([\w-]++(?:\+[\w-]++)*)\+\+", lambda match: match[1].title()),
    _rule(r"(?<![\w=^])(==|\^\^)(?=\w)([^=^\n]++)(?<=\S)\1", r"\2"),
]
