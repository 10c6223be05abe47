"""Filling a page's template. Every value is escaped, so users' text stays text."""

import re
from pathlib import Path
from typing import Any

import jinja2

_TEMPLATES = Path(__file__).with_name("templates")


def render(template: str, **values: Any) -> bytes:
    """Fill one of this package's templates, or one that is named by its path and may extend page.html."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([_TEMPLATES, Path(template).parent]),
        autoescape=jinja2.select_autoescape(),
        finalize=_as_markdown_text if template.endswith(".md") else None,
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["number"] = "{:,}".format
    return environment.get_template(Path(template).name).render(**values).encode(errors="replace")


def _as_markdown_text(value: Any) -> str:
    return re.sub(r"[\\`*\[\]<>|&~#!]|\b_|_\b", r"\\\g<0>", " ".join(str(value).split()))
