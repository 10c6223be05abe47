"""Filling a page's template. Every value is escaped, so users' text stays text."""

from typing import Any

import jinja2

from qgcore import files


def write_page(url: str, template: str, **values: Any) -> None:
    loader = jinja2.PackageLoader("jobs.pages")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    files.write_bytes(url, pages.get_template(template).render(**values).encode(errors="replace"))
