"""Sphinx's directives and roles, which reStructuredText and MyST's Markdown share."""

import ast
import re

# The content of any other directive is read as prose, unless `is_hidden` says otherwise.
NOT_PROSE = re.compile(
    r"code|code-block|code-cell|code-tab|sourcecode|literalinclude|parsed-literal|raw|math|eval-rst|include|highlight"
    r"|doctest|test(?:code|output|setup|cleanup)|ipython|jupyter-execute|plot|console|prompt|productionlist"
    r"|toctree|contents|index|autosummary|bibliography|(?:current)?module|(?:section|module|code)author|tabularcolumns"
    r"|figure|image|(?:csv-|list-|flat-)?table|graphviz|(?:di)?graph|mermaid|uml|youtube"
)

_HTML_BUILD_TAGS = ("html", "format_html", "builder_html")
_PYTHON_ROLES = ("func", "meth", "class", "attr", "data", "exc", "mod", "obj", "const")


def is_hidden(directive: str, argument: str) -> bool:
    """Tell whether a plain HTML build leaves a directive off the page. Only the site could decide an `ifconfig`."""
    if directive != "only":
        return directive in ("ifconfig", "todo", "comment")
    try:
        return not _is_met(ast.parse(argument.strip(), mode="eval").body)
    except (SyntaxError, ValueError):
        return True


def _is_met(expression: ast.expr) -> bool:
    """Evaluate the argument of `only`, such as "html and not internal"."""
    match expression:
        case ast.Name(tag):
            return tag in _HTML_BUILD_TAGS
        case ast.UnaryOp(ast.Not(), operand):
            return not _is_met(operand)
        case ast.BoolOp(ast.And(), operands):
            return all(map(_is_met, operands))
        case ast.BoolOp(ast.Or(), operands):
            return any(map(_is_met, operands))
    return False


def role_text(role: str, content: str) -> str:
    """Return what a page shows for a role, as far as the role itself tells."""
    text = " ".join(content.split())
    role = role.rpartition(":")[2]
    titled = re.fullmatch(r"(.+?) ?<[^<>]+>", text)
    if titled:
        return titled[1]
    if role in ("pep", "rfc"):
        return f"{role.upper()} {text.partition('#')[0]}"
    if role in ("doc", "ref", "numref"):  # the target's title is in another file
        return re.sub(r"[-_]", " ", text.removesuffix("/index").rpartition("/")[2])
    if role in _PYTHON_ROLES:
        name = (text.rpartition(".")[2] if text.startswith("~") else text.lstrip(".!")).lstrip("~")
        return f"{name}()" if role in ("func", "meth") and not name.endswith(")") else name
    return text
