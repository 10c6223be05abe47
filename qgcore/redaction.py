"""Keeping the secrets in URLs out of what is printed and stored."""

import re

_SCHEME = re.compile(r"://|\bhttps?:/", re.IGNORECASE)  # a `Path` turns the two slashes into one
_LOGIN = re.compile(r"(?:(?<=://)|(?<=http:/)|(?<=https:/))(?:[^/?\s]*|[^/\s:@]+:(?!\d*/)[^\s@]*)@")  # may hold a "/"
_END_OF_URL = r"""(?=[:;,.')\]]*(?:[\s"<>]|$))"""
_QUERY_IN_TEXT = re.compile(rf"""\?(?:[^\s=?/]+=[^\s"<>]*?|[\w%&-]+){_END_OF_URL}""")
_SECRET_PARAMETER = re.compile(
    r"[?&](?:[\w-]{0,30}(?:signature|token|credential|secret|password|api_?key)[\w-]{0,30}|sig|key|auth|hmac)="
    rf"""[^\s"<>]*?{_END_OF_URL}""",
    re.IGNORECASE,
)


def redact(text: str) -> str:
    """Remove the login and the query, which may hold a signature, from every URL within a text.

    A secret parameter also goes where its URL is mistyped, as with no scheme or with a space.
    """
    scheme = _SCHEME.search(text)
    if scheme:
        text = text[: scheme.start()] + _QUERY_IN_TEXT.sub("", _LOGIN.sub("", text[scheme.start() :]))
    return _SECRET_PARAMETER.sub("", text)


def is_signed(url: str) -> bool:
    """Tell whether a URL's query holds a signature or a key."""
    return bool(_SECRET_PARAMETER.search(url))


def redact_link(link: str) -> str:
    """Remove the secrets from a link in the user's data. A query such as `?curid=12` names the page, and stays."""
    if "://" not in link:
        return link
    return redact(link) if is_signed(link) else _LOGIN.sub("", link)
