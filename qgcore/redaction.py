"""Keeping the secrets in URLs out of what is printed and stored."""

import re

_LOGIN = re.compile(r"(?<=://)(?:[^/?\s]*|[^/\s:@]+:(?!\d*/)[^\s@]*)@")  # a password may hold a slash
_QUERY_IN_TEXT = re.compile(r"""\?(?:[^\s=?/]+=[^\s"<>]*?|[\w%&-]+)(?=[:;,.')\]]*(?:[\s"<>]|$))""")
_SECRET_PARAMETER = re.compile(
    r"[?&](?:[\w-]{0,30}(?:signature|token|credential|secret|password|api_?key)[\w-]{0,30}|sig|key|auth|hmac)=",
    re.IGNORECASE,
)


def redact(text: str) -> str:
    """Remove the login and the query, which may hold a signature, from every URL within a text."""
    before, separator, rest = text.partition("://")
    return before + _QUERY_IN_TEXT.sub("", _LOGIN.sub("", separator + rest))


def redact_link(link: str) -> str:
    """Remove the secrets from a link in the user's data. A query such as `?curid=12` names the page, and stays."""
    if "://" not in link:
        return link
    return redact(link) if _SECRET_PARAMETER.search(link) else _LOGIN.sub("", link)
