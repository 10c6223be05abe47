"""A client for the chat completions of an OpenAI-compatible server. It alone ever holds the key."""

import json
import os
import re
import time
import urllib.request
from importlib.metadata import version
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from qgcore.errors import InputError
from qgcore.pairs.candidate import BAD_REPLY, REFUSED
from qgcore.storage.retries import retried

KEY = "PIVOTQA_WRITER_KEY"  # the environment variable; OPENAI_API_KEY would send that key to anyone's server
ANSWERED = "answered"
MAX_TOKENS = 128

_ROUTE = "/chat/completions"
_TIMEOUT_SECONDS = 300  # a server that answers one request at a time keeps the others waiting
_MAX_WAIT_SECONDS = 60
_MAX_BYTES = 1 << 20
_SHOWN_CHARACTERS = 200
_KEY_LIKE = re.compile(r"[A-Za-z0-9]{20}|/sk-")
_THINKING = re.compile(r"\A.*</think>|<think>.*", re.DOTALL)
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class Reply(NamedTuple):
    """What a server gave for one prompt."""

    outcome: str  # ANSWERED, or a candidate's fault
    text: str  # what the model wrote, or else what went wrong
    finished: bool = True
    tokens: tuple[int, int] | None = None  # of the prompt and of the completion, if the server tells


def checked_url(url: str) -> str:
    """Return the API's root. A URL travels to the workers, so one that may hold a key is refused, and not shown."""
    url = url.strip()
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:  # its message quotes the URL
        is_web = False
    if not (is_web and re.fullmatch(r"[!-~]+", url)):
        raise InputError("writer_url is no web address; give the API's root, such as http://localhost:8000/v1")
    key = os.environ.get(KEY, "").strip()
    if re.search("[@?#;=]", url) or _KEY_LIKE.search(parts.path) or (key and key in unquote(parts.path).split("/")):
        raise InputError(f"writer_url has a login, a query or what may be a key; leave it out, and set {KEY}")
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix(_ROUTE) or '/v1'}"


class _NoRedirects(urllib.request.HTTPErrorProcessor):
    """A handler that hands back every response as it is. A redirect would carry the key to another place."""

    def http_response(self, request: Any, response: Any) -> Any:
        return response

    https_response = http_response


class _TryLaterError(OSError):
    def __init__(self, status: int) -> None:
        super().__init__(f"HTTP {status}")
        self.status = status


class Chat:
    """A client for one model of one server. Threads can share one."""

    def __init__(self, url: str, model: str) -> None:
        self.url = url
        self._model = model
        self._key = os.environ.get(KEY, "").strip()
        if not re.fullmatch(r"[!-~]*", self._key):  # the HTTP library's own refusal would quote it
            raise InputError(f"{KEY} has a space or a character outside ASCII; set it to the key alone")
        self._opener = urllib.request.build_opener(_NoRedirects)

    def reply(self, prompt: str, **sampling: float) -> Reply:
        """Ask for one completion. A failure that no other prompt would avoid is raised, and any other is returned."""
        # Ollama ignores the newer `max_completion_tokens`.
        request = {"model": self._model, "messages": [{"role": "user", "content": prompt}], "max_tokens": MAX_TOKENS}
        status, body = retried(self.url, lambda: self._post(json.dumps(request | sampling).encode()))
        if status == 200:
            return _parse_reply(body)
        if status in (401, 403):  # the body may quote a part of the key
            raise InputError(f"{self.url}: the request was refused (HTTP {status}); set {KEY} to the server's key")
        cause = f"HTTP {status}: {self._excerpt(body)}".removesuffix(": ")
        if status in (400, 413, 422):  # as for a prompt that is too long, or against the server's rules
            return Reply(REFUSED, cause)
        raise InputError(f"{self.url}: gave no completion by {self._model} ({cause}); check writer_url and model")

    def _post(self, body: bytes) -> tuple[int, bytes]:
        headers = {"Content-Type": "application/json", "User-Agent": f"pivotqa/{version('pivotqa')}"}
        headers |= {"Authorization": f"Bearer {self._key}"} if self._key else {}
        request = urllib.request.Request(self.url + _ROUTE, body, headers)
        with self._opener.open(request, timeout=_TIMEOUT_SECONDS) as response:
            status = response.status
            content = response.read(_MAX_BYTES)
            if response.length and len(content) < _MAX_BYTES:
                raise ConnectionError("the reply was cut short")
        if status in (408, 429) or status >= 500:
            wait = response.headers.get("Retry-After", "")
            if wait.isdecimal():
                time.sleep(min(int(wait), _MAX_WAIT_SECONDS))
            raise _TryLaterError(status)
        return status, content

    def _excerpt(self, body: bytes) -> str:
        """Quote the start of an error's body without the key, which a server may echo whole, escaped or in part."""
        pieces = {self._key[start : start + 6] for start in range(max(1, len(self._key) - 5))} - {""}
        words = body.decode(errors="replace").split()[:_SHOWN_CHARACTERS]
        shown = " ".join("…" if any(piece in word for piece in pieces) else word for word in words)
        return shown[:_SHOWN_CHARACTERS]


def _parse_reply(body: bytes) -> Reply:
    try:
        completion = json.loads(body)
        choice = completion["choices"][0]
        tokens = _count_tokens(completion.get("usage"))
        text = _THINKING.sub("", choice["message"].get("content") or "").strip()
        finished = choice.get("finish_reason") != "length"
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return Reply(BAD_REPLY, "the reply is no chat completion")
    if text:
        return Reply(ANSWERED, _LONE_SURROGATE.sub("\ufffd", text), finished, tokens)
    cause = "" if finished else f" after {MAX_TOKENS} tokens, as that of a model which thinks first would be"
    return Reply(BAD_REPLY, f"the reply is empty{cause}", tokens=tokens)


def _count_tokens(usage: Any) -> tuple[int, int] | None:
    match usage:
        case {"prompt_tokens": int(prompt), "completion_tokens": int(completion)}:
            return prompt, completion
    return None
