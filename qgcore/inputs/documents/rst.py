"""Read reStructuredText, with Sphinx's additions. Nothing that a file includes or imports is opened."""

import re
from functools import cache
from itertools import count
from typing import Any

from docutils import nodes
from docutils.core import publish_parts
from docutils.parsers.rst import Directive, Parser, directives, states
from docutils.parsers.rst.languages import en
from docutils.readers import standalone
from docutils.transforms import Transform, references

from qgcore.errors import InputError
from qgcore.inputs.documents import html_blocks, sphinx
from qgcore.inputs.documents.blocks import HOLE, Block

MAX_SUBSTITUTED_CHARACTERS = 500_000  # beyond ten times the file's own length
_NODE_CHARACTERS = 20  # what one copied node counts for against that limit
# Docutils' time grows with the square of the errors in a file, of the marks in a paragraph and of a word's length.
MAX_ERRORS = 2000  # beyond one for every 30 characters. Each of Sphinx's roles is an error to Docutils
_MAX_PARAGRAPH_MARKS = 1000
_MAX_WORD_CHARACTERS = 2000

_SETTINGS = {
    "_disable_config": True,
    "file_insertion_enabled": False,
    "raw_enabled": False,
    "halt_level": 5,
    "warning_stream": False,
    "traceback": True,  # or Docutils would print an error and exit
    "line_length_limit": 1 << 30,
    "doctitle_xform": False,
    "docinfo_xform": False,
    "syntax_highlight": "none",
    "math_output": "MathJax local",
    "embed_stylesheet": False,
}
_DIRECTIVE = re.compile(r"^[ \t]*+(?:[-*+] +)?\.\. +(\w[\w:.+-]*?) ?::(?=\s)", re.MULTILINE)
# Docutils' `class` sets a style, and Sphinx's describes a class.
_CLASS_DIRECTIVE = re.compile(r"^([ \t]*+\.\. +)class::", re.MULTILINE)
_ROLE = re.compile(r":([\w:.+-]+):`(.+)`", re.DOTALL)
_VERSION_VERBS = {
    "versionadded": "Added",
    "versionchanged": "Changed",
    "versionremoved": "Removed",
    "deprecated": "Deprecated",
}
# With the kind as which each is counted.
_UNBUILT_DIRECTIVES = {"csv-table": "table", "contents": "contents", "sectnum": None, "target-notes": None}
_OBJECTS = re.compile(r".*:.*|auto.*|function|method|class|exception|attribute|data|option|envvar|confval|describe")
_NOT_TEXT = " | ".join(
    [
        "//aside[@class='system-message']",  # where Docutils shows what it could not parse
        "//section[@class='system-messages']",
        "//dl[contains(@class, 'field-list')]",
        "//*[@class='label']",
        "//p[@class='topic-title' or @class='sidebar-title']",
    ]
)


def read_blocks(text: str) -> list[Block]:
    text = _CLASS_DIRECTIVE.sub(r"\1py:class::", text)
    for name in {name.lower() for name in _DIRECTIVE.findall(text)} - en.directives.keys():
        directives.register_directive(name, _SphinxDirective)
    for name in _UNBUILT_DIRECTIVES:
        directives.register_directive(name, _UnbuiltDirective)
    settings = {
        **_SETTINGS,
        "max_substituted": MAX_SUBSTITUTED_CHARACTERS + 10 * len(text),
        "max_errors": MAX_ERRORS + len(text) // 30,
    }
    html = publish_parts(text, reader=_Reader(_make_parser()), writer="html5", settings_overrides=settings)["body"]

    tree, hidden = html_blocks.clean(html_blocks.parse(html))
    for element in tree.xpath(_NOT_TEXT):
        if element.tag == "dl" or element.find("pre") is not None:
            element.tag = "pre"
        else:
            element.drop_tree()
    for element in tree.find_class("problematic"):
        html_blocks.replace_by_text(element, _unresolved_text(element.text_content()))
    return html_blocks.read_blocks(tree) + hidden + [Block("hidden")] * html.count("<!--")


def _make_parser() -> Parser:
    """Make a parser that takes a paragraph for a hole if it has more markup, or a longer word, than any prose does."""
    inliner = states.Inliner()  # it cannot be subclassed, since it reads its patterns from its own class
    parse_inline = inliner.parse

    def parse_within_limits(text: str, *arguments: Any) -> Any:
        has_many_marks = sum(map(text.count, "*`|_")) > _MAX_PARAGRAPH_MARKS
        has_long_word = max(map(len, text.split()), default=0) > _MAX_WORD_CHARACTERS
        return parse_inline(HOLE if has_many_marks or has_long_word else text, *arguments)

    inliner.parse = parse_within_limits
    return Parser(inliner=inliner)


def _unresolved_text(source: str) -> str:
    """Return the text of a role, substitution or reference that only Sphinx, with the whole site, could resolve."""
    role = _ROLE.fullmatch(source)
    if role:
        return "" if role[1].startswith(("cite", "footcite")) else sphinx.role_text(*role.groups())
    if re.fullmatch(r"\|.+\|_*", source, re.DOTALL):
        return HOLE
    return "" if source.startswith("[") else sphinx.role_text("", source.rstrip("_").strip("`"))


class _SphinxDirective(Directive):
    """Stands in for any directive that Docutils lacks. Arguments and options arrive as the first lines of content."""

    has_content = True

    def run(self) -> list[nodes.Node]:
        name = self.name.lower()
        content = self.content
        has_argument = self.block_text.partition("\n")[0].partition("::")[2].strip()
        argument = content[0] if has_argument else ""
        if sphinx.is_hidden(name, argument):
            return [nodes.comment(text="hidden")]
        if sphinx.NOT_PROSE.fullmatch(name):
            return [nodes.literal_block(text="code")] if content else []

        if name in _VERSION_VERBS and argument:
            version, _, rest = argument.partition(" ")
            has_text = rest or any(content[1:])
            content[0] = f"{_VERSION_VERBS[name]} in version {version}{':' if has_text else ''} {rest}"
        elif argument and name != "seealso":
            content = content[1:]
        body = nodes.container()
        self.state.nested_parse(content, self.content_offset, body)
        if not (argument and _OBJECTS.fullmatch(name) and body.next_node(nodes.paragraph)):
            return [body]
        term = nodes.term(text=argument.partition("(")[0])
        return [nodes.definition_list("", nodes.definition_list_item("", term, nodes.definition("", body)))]


class _UnbuiltDirective(Directive):
    """Stands in for a directive that gives no prose, and whose output can be far larger than its source."""

    has_content = True

    def run(self) -> list[nodes.Node]:
        kind = _UNBUILT_DIRECTIVES[self.name.lower()]
        tag = html_blocks.LEFT_OUT_TAG
        return [nodes.raw(text=f'<{tag} kind="{kind}"></{tag}>', format="html")] if kind else []


class _LimitSubstitutions(Transform):
    """Refuses a file whose substitutions would multiply its size, before Docutils expands them."""

    default_priority = references.Substitutions.default_priority - 1

    def apply(self) -> None:
        document = self.document

        @cache
        def expanded_size(name: str) -> int:
            key = name if name in document.substitution_defs else document.substitution_names.get(name.lower())
            if key is None:
                return 0
            size = 0
            for node in document.substitution_defs[key].findall(include_self=False):
                size += _NODE_CHARACTERS
                if isinstance(node, nodes.substitution_reference):
                    size += expanded_size(node["refname"])  # a circle of them is refused as nested too deep
                elif isinstance(node, nodes.Text):
                    size += len(node)
            return size

        limit = document.settings.max_substituted
        if sum(expanded_size(use["refname"]) for use in document.findall(nodes.substitution_reference)) > limit:
            raise InputError(f"its substitutions expand to over {limit:,} characters; nest fewer of them")


class _Reader(standalone.Reader):
    """Docutils' usual reader, with limits on errors and on substitutions."""

    def new_document(self) -> nodes.document:
        document = super().new_document()
        errors = count(1)
        limit = document.settings.max_errors

        def count_error(message: nodes.system_message) -> None:
            if message["level"] >= document.reporter.WARNING_LEVEL and next(errors) > limit:
                raise InputError(f"has over {limit:,} errors of markup; check that it is reStructuredText")

        document.reporter.attach_observer(count_error)
        return document

    def get_transforms(self) -> list[type[Transform]]:
        return [*super().get_transforms(), _LimitSubstitutions]
