"""The errors of a dump, a page and a template."""

from qgcore.errors import InputError


class DamagedDump(InputError):
    """A dump is cut short or corrupt. The message names the file, the cause and the last good page."""


class BrokenBytes(Exception):
    """Bytes cannot be unpacked. The message is the cause alone."""


class TooDeep(Exception):
    """A page nests its templates past the limit."""


class Unrenderable(Exception):
    """A known template was given arguments whose text cannot be worked out."""
