"""Read what a site generator never puts on the page: front matter, comments and conditional text.

The comments are those of HTML, Obsidian, Jinja, Liquid, Hugo, MDX, MyST, Handlebars, EJS, kramdown and CriticMarkup.
The conditions are Liquid's and Jinja's. Markdown's code is left alone, since it may be showing these very marks.
"""

import json
import re
import tomllib
from itertools import pairwise
from typing import NamedTuple

import yaml

from qgcore.inputs.documents.blocks import HOLE


def _tag(name: str) -> str:
    """Make the pattern of a Liquid or Jinja tag."""
    return rf"\{{%[-+]?\s*+(?:{name})\b(?:[^%{{]|%(?!\}})|\{{(?!%))*+%\}}"


# The pattern that opens each kind of comment, and the one that closes it. An earlier kind wins where two match.
_COMMENTS = {
    "html": (r"<!--", r"-->"),
    "hugo": (r"\{\{-?\s*+/\*", r"\*/\s*+-?\}\}"),
    "shortcode": (
        r"\{\{[<%]\s*+(?:comment|hidden|todo)\s*+[>%]\}\}",
        r"\{\{[<%]\s*+/\s*+(?:comment|hidden|todo)\s*+[>%]\}\}",
    ),
    "handlebars_block": (r"\{\{~?!--", r"--~?\}\}"),
    "handlebars": (r"\{\{~?!", r"\}\}"),
    "mdx": (r"\{ *+/\*(?=(?:[^*/]|\*(?!/)|/(?!\*))*+\*/\s*+\})", r"\*/\s*+\}"),
    "jinja": (r"\{#(?![\w:.-]++(?: [^{}#\n]*+)?\})", r"#\}"),  # "{#top}" is a heading's anchor
    "liquid": (_tag("comment"), _tag("endcomment")),
    "liquid_inline": (r"\{%-?\s*+#", r"%\}"),
    "macro": (_tag("macro"), _tag("endmacro")),
    "capture": (_tag("capture"), _tag("endcapture")),
    "kramdown": (r"\{::comment\}", r"\{:/(?:comment)?\}"),
    "critic": (r"\{>>", r"<<\}"),
    "ejs": (r"<%(?:#|--)", r"%>"),
    "obsidian": (r"(?<![\d%])%%", r"%%"),
    "link": (r"^ {0,3}\[(?://|comment|_|)\]: *+(?:#|<>)(?=\s)", r"$"),
    "myst": (r"(?:\A|(?<=\n\n))%(?= )", r"\n(?!%)|\Z"),
}
_OPENING = re.compile(
    "(?=[`~<{%[ ])(?:"  # the first characters of all that follows, which makes the search several times faster
    r"(?P<fence>`{3,}+(?![^`\n]*`)|~{3,}+(?![^~\n]*~))|(?P<code>`++)"
    rf"|(?P<raw>{_tag('raw')})|(?P<condition>{_tag('if[a-z]*|unless')})|"
    + "|".join(f"(?P<{kind}>{opening})" for kind, (opening, _) in _COMMENTS.items())
    + ")",
    re.MULTILINE,
)
_CLOSINGS = {kind: re.compile(closing, re.MULTILINE) for kind, (_, closing) in _COMMENTS.items()}
_CLOSINGS["raw"] = re.compile(_tag("endraw"))
_CONDITION_TAG = re.compile(
    _tag("(?P<name>if[a-z]*|unless|elsif|elif|else|endif[a-z]*|endunless|for|endfor|case|endcase)")
)
_CONSTANT = re.compile(r"\{%[-+]?\s*(\w+)\s+(true|false|0|1|nil|none)\s*[-+]?%\}", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"\A\s*+(---|\+\+\+)[ \t]*\n(?!\n)(.*?)^(?:\1|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_JSON_FRONT_MATTER = re.compile(r'\{\s*+"(?:[^\n]*\}|.*?\n\})[ \t]*$', re.DOTALL | re.MULTILINE)
_PELICAN_FIELDS = re.compile(
    r"(?=(?:\w++:.*+\n){0,20}title:)(?=(?:\w++:.*+\n){0,20}(?:status|slug|category|tags):)(?:\w++:.*+\n)++(?=\n|\Z)",
    re.IGNORECASE,
)
_FIELD = re.compile(r"""^([\w-]++) *+[:=] *+["']?(.*?)["']?$""", re.MULTILINE)
_CODE_SPAN_END = re.compile(r"`++|\n[ \t]*+\n")
_MAX_CODE_SPAN_CHARACTERS = 2000
_DIRECTIVE_FENCE = re.compile(r" ?\{(?!code|literal|eval|raw)[\w:-]{3,}\}")  # MyST's, which holds more Markdown


class FrontMatter(NamedTuple):
    """What the fields that open a file say, and the text after them."""

    body: str
    is_present: bool = False
    title: str = ""
    is_draft: bool = False


class Uncommented(NamedTuple):
    """A text without its comments."""

    text: str
    cut_count: int


def split_front_matter(text: str) -> FrontMatter:
    """Read the YAML, the TOML, the JSON or Pelican's fields that open a file, if there are any."""
    match = _FRONT_MATTER.match(text)
    if match and (not match[2] or _FIELD.search(match[2])):
        try:
            fields = tomllib.loads(match[2]) if match[1] == "+++" else yaml.load(match[2], yaml.BaseLoader)
        except (tomllib.TOMLDecodeError, yaml.YAMLError):  # a title with a colon is enough to cause this
            fields = dict(_FIELD.findall(match[2]))
    elif match := _JSON_FRONT_MATTER.match(text):
        try:
            fields = json.loads(match[0])
        except ValueError:
            return FrontMatter(text)
    elif match := _PELICAN_FIELDS.match(text):
        fields = {key.lower(): value for key, value in _FIELD.findall(match[0])}
        fields["draft"] = fields.get("status", "").lower() in ("draft", "skip")
    else:
        return FrontMatter(text)
    if not isinstance(fields, dict):
        fields = {}

    title = fields.get("title")
    flags = {key.lower(): str(value).lower() for key, value in fields.items() if isinstance(value, str | bool)}
    is_draft = flags.get("draft") in ("true", "yes", "on")
    is_unpublished = any(flags.get(key) in ("false", "no", "off") for key in ("published", "publish"))
    return FrontMatter(
        body=text[match.end() :],
        is_present=True,
        title=title if isinstance(title, str) else "",
        is_draft=is_draft or is_unpublished,
    )


def cut_comments(text: str, *, percent_opens: bool = True) -> Uncommented:
    """Cut the comments and the unmet or unknown conditions.

    Unless `percent_opens`, "%" and "%%" open no comment. In a notebook they name magics.
    """
    kept = []
    count = 0
    copied = 0
    position = 0
    open_directives: list[str] = []  # their fences
    unclosed = set() if percent_opens else {"obsidian", "myst"}  # remembered, or each opening would search to the end
    while opening := _OPENING.search(text, position):
        kind = opening.lastgroup or ""
        position = opening.end()
        if kind == "fence" and _starts_line(text, opening.start()):
            if _DIRECTIVE_FENCE.match(text, position):
                open_directives.append(opening[0])
            elif open_directives and opening[0] == open_directives[-1]:
                open_directives.pop()
            elif opening[0] not in unclosed:
                closing = _closing_fence(opening[0]).search(text, position)
                if closing:
                    position = closing.end()
                else:
                    unclosed.add(opening[0])
            continue
        if kind in ("fence", "code"):
            position = _skip_code_span(text, opening)
            continue
        if kind in unclosed:
            continue

        replacement = ""
        if kind == "condition":
            end, replacement = _resolve_condition(text, opening)
            if replacement != HOLE and replacement:
                replacement, inner_count = cut_comments(replacement, percent_opens=percent_opens)
                count += inner_count
        else:
            closing = _CLOSINGS[kind].search(text, position)
            end = closing.end() if closing else None
            if end is None and kind == "obsidian" and _starts_line(text, opening.start()):
                end = len(text)  # as Obsidian shows it
        if end is None:
            unclosed.add(kind)
            continue
        position = end
        if kind != "raw":
            kept += [text[copied : opening.start()], replacement]
            copied = end
            count += 1
    return Uncommented("".join([*kept, text[copied:]]), count)


def _starts_line(text: str, position: int) -> bool:
    """Tell whether only indentation and the marks of lists and quotations precede a position on its line."""
    line_start = text[max(position - 100, 0) : position].rpartition("\n")[2]
    return not line_start.strip(" \t>*+-.0123456789")


def _closing_fence(marks: str) -> re.Pattern[str]:
    return re.compile(rf"^[ \t>]*+{marks[0]}{{{len(marks)},}}+[ \t]*+$", re.MULTILINE)


def _skip_code_span(text: str, opening: re.Match[str]) -> int:
    """Return the position after the code span that these backticks open, or after the backticks if they open none."""
    if text[opening.start() - 1 : opening.start()] != "\\":
        for closing in _CODE_SPAN_END.finditer(text, opening.end(), opening.end() + _MAX_CODE_SPAN_CHARACTERS):
            if closing[0] == opening[0]:
                return closing.end()
            if closing[0].startswith("\n"):
                break
    return opening.end()


def _resolve_condition(text: str, opening: re.Match[str]) -> tuple[int | None, str]:
    """Return where a condition ends, and what the page shows for it.

    Only the site's settings could decide most conditions. Such a one shows nothing, or a hole if it is in a sentence.
    """
    branch_tags = [opening]
    depth = 0
    for tag in _CONDITION_TAG.finditer(text, opening.end()):
        if tag["name"].startswith("end"):
            depth -= 1
        elif not tag["name"].startswith("el"):
            depth += 1
        if depth < 0 or (depth == 0 and tag["name"].startswith("el")):
            branch_tags.append(tag)
        if depth < 0:
            break
    else:
        return None, ""

    end = branch_tags[-1].end()
    for tag, next_tag in pairwise(branch_tags):
        is_met = _evaluate(tag[0])
        if is_met is None:
            is_on_own_lines = _starts_line(text, opening.start()) and text[end : end + 1] in ("", "\n")
            return end, "" if is_on_own_lines else HOLE
        if is_met:
            return end, text[tag.end() : next_tag.start()]
    return end, ""


def _evaluate(tag: str) -> bool | None:
    """Return the value of an `else` or of a constant condition, and None for any other."""
    if tag.strip("{}%-+ \t\n") == "else":
        return True
    constant = _CONSTANT.fullmatch(tag)
    if not constant:
        return None
    is_true = constant[2].lower() in ("true", "1")
    return not is_true if constant[1] == "unless" else is_true
