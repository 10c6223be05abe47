"""Moved to `web`."""

from qgcore.storage.web import CONTACT, checked_contact, contact, set_contact

__all__ = ["CONTACT", "checked_contact", "contact", "set_contact"]
