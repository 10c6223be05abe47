"""Sending a request through the `openai` package, and telling a prompt's failure from the server's.

Servers disagree on which fields a request may have, and each words its refusal differently. So no message is parsed.
When a request fails, an easy trial request shows whose fault that is:

- If the trial is answered, the prompt is at fault, and only its own candidate is lost.
- If the trial is answered only without pivotqa's default fields, they are tried one by one, and the refused ones go.
- Otherwise the server, the key, the account or one of the user's options is at fault, and the job stops.
"""

import json
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any, NamedTuple

import openai

from qgcore.errors import InputError, PivotQAError, StoreError
from qgcore.pairs.candidate import BAD_REPLY, REFUSED, SERVER_ERROR
from qgcore.pairs.server.endpoint import Endpoint
from qgcore.pairs.server.key import read_key
from qgcore.pairs.server.prompts import Request, as_trial
from qgcore.pairs.server.session import ANSWERED, Reply
from qgcore.pairs.server.settings import KEY_VARIABLE
from qgcore.storage import retries

REASONING_TOKENS = 8192  # the limit on a reply, once the model is seen to reason whatever it is told

_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")  # Ollama ignores the second; OpenAI's reasoning models need it
_BUSY_STATUSES = (429, 503, 529)  # these say nothing about the prompt
_QUICK_RETRIES = 3
_MAX_WAIT_SECONDS = 60
_SHOWN_CHARACTERS = 300
_THINKING = re.compile(r"\A.*</think>|<think>.*", re.DOTALL)

Fields = dict[str, Any]
OnUsage = Callable[[Counter[str]], None]


class _Completion(NamedTuple):
    """The outcome of one request over HTTP."""

    outcome: str  # ANSWERED, or a candidate's fault
    text: str  # what the model wrote, or else what went wrong
    is_cut_off: bool = False
    has_reasoning: bool = False


class _ServerBusy(OSError):
    """A failure that `retries.retried` waits out."""


class Client:
    """A client for one endpoint. It alone ever holds the key, and threads can share one."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._key = read_key(endpoint.key_secret)
        self._user_agent = f"pivotqa/{version('pivotqa')}"
        self._openai = openai.OpenAI(
            base_url=endpoint.url,
            api_key="unused",  # `_set_headers` adds the real one
            max_retries=0,  # the package would retry an empty account
            http_client=openai.DefaultHttpxClient(follow_redirects=False, event_hooks={"request": [self._set_headers]}),
        )
        self._alternatives = _default_fields(endpoint)
        self._defaults = {name: value for choices in self._alternatives for name, value in choices[0].items()}
        self._reasons_anyway = False
        self._diagnosing = threading.Lock()
        self._failed_diagnoses: list[PivotQAError] = []

    def reply(self, request: Request, on_usage: OnUsage) -> Reply:
        """Get one reply. A failure that no other prompt would avoid is raised, and any other is returned.

        `on_usage` is called with the tokens of each completion that this takes, as it arrives.
        """
        tokens: Counter[str] = Counter()

        def count(usage: Counter[str]) -> None:
            tokens.update(usage)
            on_usage(usage)

        defaults = self._defaults
        completion = self._complete_with_retries(request, defaults, count)
        while completion.outcome != ANSWERED:
            self._diagnose_in_turn(as_trial(request), defaults, count)
            if self._defaults is defaults:
                if completion.outcome == SERVER_ERROR:  # an outage may have ended just before the trial
                    completion = self._complete(request, defaults, count)
                break
            defaults = self._defaults
            completion = self._complete_with_retries(request, defaults, count)

        refused = [name for choices in self._alternatives for name in choices[0] if name not in defaults]
        return Reply(completion.outcome, completion.text, completion.is_cut_off, dict(tokens), refused)

    def _diagnose_in_turn(self, trial: Request, defaults: Fields, count: OnUsage) -> None:
        """Diagnose a failure, unless another thread fails the job or corrects these defaults while this one waits."""
        failures_before = len(self._failed_diagnoses)
        with self._diagnosing:
            if len(self._failed_diagnoses) > failures_before:
                raise self._failed_diagnoses[-1]
            if self._defaults is not defaults:
                return
            try:
                self._diagnose(trial, count)
            except PivotQAError as error:
                self._failed_diagnoses.append(error)
                raise

    def _diagnose(self, trial: Request, count: OnUsage) -> None:
        """Prove with trial requests that the server works, and drop the default fields that it refuses."""
        if self._complete_with_retries(trial, self._defaults, count).outcome == ANSWERED:
            return

        def try_without_defaults() -> _Completion:
            completion = self._complete(trial, {}, count)
            if completion.outcome == SERVER_ERROR:
                raise _ServerBusy(completion.text)
            return completion

        plain = self._wait_out(try_without_defaults)
        if plain.outcome != ANSWERED:
            remedy = "check writer_url, model, the account, and any temperature or writer_option"
            raise InputError(f"{self._endpoint.url}: {self._endpoint.model} writes nothing ({plain.text}); {remedy}")
        accepted: Fields = {}
        for choices in self._alternatives:
            for choice in choices:
                if self._complete_with_retries(trial, accepted | choice, count).outcome == ANSWERED:
                    accepted |= choice
                    break
        if accepted != self._defaults:
            self._defaults = accepted

    def _complete_with_retries(self, request: Request, defaults: Fields, count: OnUsage) -> _Completion:
        """Repeat a request a few times while the server fails on it, since most such errors pass."""
        completion = self._complete(request, defaults, count)
        for seconds in retries.RETRY_SECONDS[:_QUICK_RETRIES]:
            if completion.outcome != SERVER_ERROR:
                break
            time.sleep(seconds)
            completion = self._complete(request, defaults, count)
        return completion

    def _complete(self, request: Request, defaults: Fields, count: OnUsage) -> _Completion:
        """Send a request. If reasoning uses up its tokens, send it again, and all later ones, with room for that."""

        def send(max_tokens: int) -> _Completion:
            fields = _fill_in(defaults, request.schema, max_tokens) | self._endpoint.required_fields
            fields = {name: value for name, value in fields.items() if value is not None}
            return self._wait_out(lambda: self._post(request, fields, count))

        if not self._reasons_anyway:
            completion = send(request.max_tokens)
            can_raise_limit = any(name in defaults for name in _TOKEN_LIMITS)
            if not (can_raise_limit and completion.is_cut_off and completion.has_reasoning):
                return completion
            self._reasons_anyway = True
        return send(max(REASONING_TOKENS, 2 * request.max_tokens))

    def _wait_out(self, send: Callable[[], _Completion]) -> _Completion:
        """Repeat a request while the server is busy or away, and raise a StoreError if that lasts."""
        try:
            return retries.retried(self._endpoint.url, send)
        except StoreError as error:
            raise StoreError(str(error).replace(f"{_ServerBusy.__name__}: ", "")) from None

    def _post(self, request: Request, fields: Fields, count: OnUsage) -> _Completion:
        """Send one request. No error of the package's is chained to ours, since it may quote the key."""
        try:
            body = self._openai.post(
                "/chat/completions",
                body={"model": self._endpoint.model, "messages": request.messages, **fields},
                cast_to=bytes,
            )
        except openai.APIStatusError as error:
            response = error.response
        except openai.APIConnectionError as error:
            return _Completion(SERVER_ERROR, f"no reply: {self._excerpt(str(error.__cause__ or error))}")
        else:
            return self._read_completion(body, count)
        return self._read_error(response.status_code, response.text, response.headers.get("Retry-After", ""))

    def _read_error(self, status: int, body: str, retry_after: str) -> _Completion:
        """Turn an HTTP error into a failed completion, or raise it if it cannot be the prompt's fault."""
        url = self._endpoint.url
        cause = f"HTTP {status}: {self._excerpt(_error_message(body))}".removesuffix(": ")
        if status == 401:
            source = self._endpoint.key_secret or KEY_VARIABLE
            problem = "refused the key" if self._key else "wants a key"
            raise InputError(f"{url}: {problem} ({cause}); set {source} to the server's key")
        if status == 402 or (status in (403, 429) and "insufficient_quota" in body):
            raise InputError(f"{url}: the account has no credit ({cause}); add some, and the same command resumes")
        if status in _BUSY_STATUSES:
            if retry_after.isdecimal():
                time.sleep(min(int(retry_after), _MAX_WAIT_SECONDS))
            raise _ServerBusy(cause)
        return _Completion(SERVER_ERROR if status == 408 or status >= 500 else REFUSED, cause)

    def _read_completion(self, body: bytes, count: OnUsage) -> _Completion:
        """Take the text out of a chat completion, without any tagged reasoning, and count its tokens."""
        try:
            completion = json.loads(body)
            choice = completion["choices"][0]
            message = choice["message"]
            content = _content_text(message.get("content"))
            usage = _read_usage(completion.get("usage"))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            shown = self._excerpt(_error_message(body.decode(errors="replace")))
            return _Completion(BAD_REPLY, f"the reply is no chat completion: {shown}")
        count(usage)
        if message.get("refusal"):
            return _Completion(REFUSED, self._excerpt(str(message["refusal"])))

        text = _THINKING.sub("", content).strip()
        is_cut_off = choice.get("finish_reason") == "length"
        # Reasoning may have a field, a count or tags of its own. Otherwise it is whatever comes before the JSON.
        is_marked = message.get("reasoning") or message.get("reasoning_content") or usage["reasoning"]
        has_reasoning = bool(is_marked) or not content.lstrip().startswith(("{", "[", "```"))
        if text:
            return _Completion(ANSWERED, self._without_key(text), is_cut_off, has_reasoning)
        problem = "the model used all of its tokens on reasoning" if is_cut_off else "the reply is empty"
        return _Completion(BAD_REPLY, problem, is_cut_off, has_reasoning)

    def _set_headers(self, request: Any) -> None:
        """Replace a request's headers. The package adds some from OPENAI_* variables, which are meant for OpenAI."""
        request.headers.clear()
        request.headers["Host"] = request.url.netloc.decode()
        request.headers["Content-Length"] = str(len(request.content))
        request.headers["Content-Type"] = "application/json"
        request.headers["Accept"] = "application/json"
        request.headers["User-Agent"] = self._user_agent
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"

    def _without_key(self, text: str) -> str:
        """Remove the key from a reply, as a proxy may put its error there. A short key is a word such as "ollama"."""
        return text.replace(self._key, "…") if len(self._key) >= 16 else text

    def _excerpt(self, message: str) -> str:
        """Quote the start of an error without the key, which a server may echo whole, escaped, masked or in part."""
        pieces = {self._key[start : start + 6] for start in range(max(1, len(self._key) - 5))} - {""}
        pieces |= {"***", f"...{self._key[-4:]}"} if self._key else set()
        words = message.split()[:_SHOWN_CHARACTERS]
        return " ".join("…" if any(piece in word for piece in pieces) else word for word in words)[:_SHOWN_CHARACTERS]


def _default_fields(endpoint: Endpoint) -> list[list[Fields]]:
    """List the fields that are sent unless a server refuses them or the user sets them, each with its fallbacks.

    `_fill_in` replaces the values that depend on the request. The effort comes first, since some models take a
    temperature only while they do not reason.
    """
    alternatives: list[list[Fields]] = [
        [{"reasoning_effort": "none"}, {"reasoning_effort": "low"}],
        [{name: ...} for name in _TOKEN_LIMITS],
        [{"temperature": endpoint.temperature}],
        [{"response_format": ...}],
    ]
    if endpoint.temperature:
        alternatives.append([{"seed": endpoint.seed}])
    required = endpoint.required_fields.keys()
    return [choices for choices in alternatives if all(required.isdisjoint(choice) for choice in choices)]


def _fill_in(defaults: Fields, schema: Mapping[str, Any], max_tokens: int) -> Fields:
    values: Fields = dict.fromkeys(_TOKEN_LIMITS, max_tokens)
    json_schema = {"name": "reply", "strict": True, "schema": schema}
    values["response_format"] = {"type": "json_schema", "json_schema": json_schema}
    return {name: values.get(name, value) for name, value in defaults.items()}


def _content_text(content: Any) -> str:
    """Return a message's text. Some servers send a list of parts, with the reasoning in a part of another type."""
    if content is None or isinstance(content, str):
        return content or ""
    return "".join(part["text"] for part in content if part["type"] == "text")


def _read_usage(usage: Any) -> Counter[str]:
    """Read a completion's token counts. The reasoning tokens are among the completion's."""
    match usage:
        case {"prompt_tokens": int(prompt), "completion_tokens": int(completion)}:
            reasoning = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0
            # Gemini counts its reasoning only in the total.
            completion = max(completion, (usage.get("total_tokens") or 0) - prompt)
            return +Counter(prompt=prompt, completion=completion, reasoning=reasoning)
    return Counter(replies_without_a_count=1)


def _error_message(body: str) -> str:
    """Take the message out of an error's JSON, or return the body as it is."""
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError):
        return body
    match parsed:
        case {"error": {"message": str(message)}} | {"error": str(message)} | {"message": str(message)}:
            return message
    return body
