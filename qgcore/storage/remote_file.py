"""Moved to `web`."""

from qgcore.storage.web import RemoteFile

__all__ = ["RemoteFile"]
