"""Read Markdown in its common dialects, by way of HTML."""

import re
from collections.abc import Sequence
from functools import cache
from html import escape
from itertools import accumulate
from typing import Any, Literal

from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin

from qgcore.errors import InputError
from qgcore.inputs.documents import html_blocks, markdown_dialects, sphinx
from qgcore.inputs.documents.blocks import HOLE, Block
from qgcore.inputs.documents.site_source import cut_comments, split_front_matter

Dialect = Literal["markdown", "mdx", "notebook"]

# markdown-it drops the rest of a file at its nesting limit, so the two limits before it must be met first.
_FLAT_LEVEL = 60  # from here on, lists and quotations are read line by line. A list's item takes two levels
_MAX_LEVEL = 90
_PARSER_MAX_LEVEL = 100
_MAX_DIRECTIVE_DEPTH = 20
_MAX_BRACKET_DEPTH = 32  # the parser reads a bracket again for each one that is open around it

_MDX_SCRIPT = re.compile(r"""import (?:["'{*]|\w+(?:,| from ["']))|export (?:const|let|var|function|default|\{)""")
_BARE_TAG = re.compile(r"<([\w.-]+)>")
_VOID_TAGS = ("br", "hr", "wbr")
_CONTAINER_MARKS = re.compile(r"(?:(?:[-*+]|\d{1,9}[.)])[ \t]++|>[ \t]*+)++")


def read_blocks(text: str, dialect: Dialect = "markdown") -> list[Block]:
    front_matter = split_front_matter(text)
    if front_matter.is_draft:
        return [Block("draft")]
    html, comments = render(front_matter.body, dialect)
    return [Block("title", front_matter.title), *html_blocks.read_html(html), *comments]


def read_mdx_blocks(text: str) -> list[Block]:
    """Read MDX: Markdown with components, in which indented text is not code."""
    return read_blocks(text, "mdx")


def render(text: str, dialect: Dialect, stylesheet: str = "") -> tuple[str, list[Block]]:
    """Render Markdown as HTML, and return with it a `hidden` block for each comment that was cut."""
    text, comment_count = cut_comments(text, percent_opens=dialect != "notebook")
    if dialect == "markdown" and markdown_dialects.has_components(text):
        dialect = "mdx"
    text = markdown_dialects.rewrite_lines(_escape_unclosed_blocks(text), stylesheet)
    return _parser(dialect).render(text), [Block("hidden")] * comment_count


def _escape_unclosed_blocks(text: str) -> str:
    """Escape a tag that opens a line and is never closed. The text speaks of it, and it must not swallow the rest."""
    markup = {*re.findall(r"</([\w.-]+)", text.lower()), *_VOID_TAGS, "p", "li", "tr", "td", "th"}
    return re.sub(f"(?m)^{_BARE_TAG.pattern}", lambda tag: tag[0] if tag[1].lower() in markup else f"\\{tag[0]}", text)


@cache
def _parser(dialect: Dialect) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"tasklists": True, "maxNesting": _PARSER_MAX_LEVEL})
    parser.enable(["table", "strikethrough"])
    parser.use(admon_plugin).use(deflist_plugin).use(amsmath_plugin)
    parser.use(footnote_plugin, move_to_end=False, always_match_refs=True)
    parser.use(
        dollarmath_plugin,
        allow_space=dialect == "notebook",
        allow_digits=False,
        allow_blank_lines=False,
        double_inline=True,
    )
    if dialect == "mdx":
        parser.disable("code")

    parser.block.ruler.at("table", _skip_table, {"alt": ["paragraph", "reference"]})
    parser.block.ruler.before("table", "deep_nesting", _flatten_deep_line)
    parser.block.ruler.before("paragraph", "script", _skip_mdx_script)
    parser.core.ruler.before("inline", "dialects", _rewrite_inline)
    parser.core.ruler.after("inline", "unclosed_tags", _keep_unclosed_tags)
    for name in ("footnote_ref", "footnote_reference_open", "footnote_reference_close"):
        parser.add_render_rule(name, lambda *_: "")
    parser.add_render_rule("link_open", _render_link)
    parser.add_render_rule("image", lambda *_: "<img>")
    parser.add_render_rule("fence", _render_fence)
    parser.add_render_rule("math_inline", _render_inline_math)
    return parser


def _skip_table(state: StateBlock, start: int, end: int, only_check: bool) -> bool:
    """Pass over a table without building its cells, of which a few short lines can imply millions."""
    if not rules_block.table(state, start, end, True):
        return False
    if only_check:
        return True
    terminators = state.md.block.ruler.getRules("blockquote")
    parent_type = state.parentType
    state.parentType = "table"
    line = start + 2
    while line < end and not state.isEmpty(line) and state.sCount[line] >= state.blkIndent:
        if state.is_code_block(line) or any(rule(state, line, end, True) for rule in terminators):
            break
        line += 1
    state.parentType = parent_type
    state.line = line
    state.push("html_block", "", 0).content = "<table><caption></caption></table>\n"
    return True


def _flatten_deep_line(state: StateBlock, start: int, _end: int, _only_check: bool) -> bool:
    """Read a line of a very deep list or quotation as an item of the current level."""
    if state.level < _FLAT_LEVEL:
        return False
    if state.level >= _MAX_LEVEL:
        raise InputError(f"line {start + 1}: its blocks are nested over {_MAX_LEVEL} deep; flatten them")
    line = state.src[state.bMarks[start] + state.tShift[start] : state.eMarks[start]]
    marks = _CONTAINER_MARKS.match(line)
    if not marks:
        return False
    state.push("list_item_open", "li", 1)
    text = state.push("inline", "", 0)
    text.content = line[marks.end() :]
    text.children = []
    state.push("list_item_close", "li", -1)
    state.line = start + 1
    return True


def _skip_mdx_script(state: StateBlock, start: int, end: int, _only_check: bool) -> bool:
    """Pass over MDX's imports and exports, which end at a blank line that no more code follows."""
    if state.level or not _MDX_SCRIPT.match(state.src, state.bMarks[start]):
        return False
    line = start + 1
    while line < end and not (state.isEmpty(line - 1) and state.src[state.bMarks[line]] not in " \t\n)]}"):
        line += 1
    state.line = line
    return True


def _rewrite_inline(state: StateCore) -> None:
    for token in state.tokens:
        if token.type == "inline":
            is_too_deep = _has_deep_brackets(token.content)
            token.content = HOLE if is_too_deep else markdown_dialects.rewrite_inline(token.content)


def _has_deep_brackets(text: str) -> bool:
    if text.count("[") <= _MAX_BRACKET_DEPTH:
        return False
    steps = (1 if bracket == "[" else -1 for bracket in re.findall(r"[][]", text))
    return max(accumulate(steps, lambda depth, step: max(depth + step, 0))) > _MAX_BRACKET_DEPTH


def _keep_unclosed_tags(state: StateCore) -> None:
    """Turn into text a bare tag that its paragraph never closes, as in List<String>."""
    for token in state.tokens:
        tags = [child for child in token.children or () if child.type == "html_inline"]
        present = {tag.content.lower() for tag in tags}
        for tag in tags:
            bare = _BARE_TAG.fullmatch(tag.content.lower())
            if bare and bare[1] not in _VOID_TAGS and f"</{bare[1]}>" not in present:
                tag.type = "text"


def _render_link(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    """Render a link without its address, which a reference could repeat without end."""
    return '<a href="#">' if "#" in str(tokens[index].attrs["href"]) else "<a>"


def _render_fence(_renderer: Any, tokens: Sequence[Token], index: int, _options: Any, env: dict[str, Any]) -> str:
    """Render a fence as empty code, unless it is one of MyST's directives and holds prose."""
    directive = re.match(r"\{([\w:-]+)\}(.*)", tokens[index].info.strip())
    if not directive:
        return "<pre></pre>"
    name, argument = directive.groups()
    if sphinx.is_hidden(name, argument):
        return markdown_dialects.HIDDEN
    if sphinx.NOT_PROSE.fullmatch(name) or len(name) < 3 or name == "python":  # R Markdown's {r} and {python}
        return "<pre></pre>"
    depth = env.get("directive_depth", 0) + 1
    if depth > _MAX_DIRECTIVE_DEPTH:
        raise InputError(f"its directives are nested over {_MAX_DIRECTIVE_DEPTH} deep; close their fences")
    content = markdown_dialects.rewrite_lines(f"::: note {argument}\n{tokens[index].content}")
    return _parser("markdown").render(content, {**env, "directive_depth": depth})


def _render_inline_math(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    tex = tokens[index].content
    is_shell_variable = re.match(r"[A-Z]{3}", tex)  # as in $HOME/$USER
    return escape(f"${tex}$" if is_shell_variable else html_blocks.plain_formula(tex))
