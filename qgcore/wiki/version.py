"""The former place of CLEANER_VERSION."""

from qgcore.wiki import CLEANER_VERSION as CLEANER_VERSION
