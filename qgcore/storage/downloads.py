"""Moved to `files` and `web`."""

from qgcore.storage.files import download as copy
from qgcore.storage.web import read_page

__all__ = ["copy", "read_page"]
