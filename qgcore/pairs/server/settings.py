"""The settings of the user's own model. This file loads without the `openai` package."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import unquote, urlsplit

from qgcore.errors import InputError
from qgcore.settings import Setting, parameters_of

KEY_VARIABLE = "PIVOTQA_WRITER_KEY"  # reading OPENAI_API_KEY would send that key to anyone's server
MAX_EXAMPLES = 8

_KEY_IN_PATH = re.compile(r"[A-Za-z0-9]{20}|/sk-")
_ACCOUNT_ID = re.compile(r"/[0-9a-f]{32}(?=/)")  # some providers' URLs have one
_KEY_IN_OPTION = re.compile(r"""(?i)(?:api[_-]?key|authorization|secret|password)["']?\s*[=:]|\bsk-[\w-]{16}""")
_SECRET_NAME = re.compile(r"projects/[\w.:-]+/secrets/[\w-]+(/versions/[\w-]+)?")
_RESERVED_FIELDS = {
    "model": "use the model setting",
    "messages": "use prompt and examples",
    "stream": "leave it out, as replies are read whole",
    "n": "leave it out, as only one reply is read",
}


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    """Your own model."""

    writer_url: Annotated[
        str | None,
        Setting(f"Have this OpenAI-compatible server write the questions. Its key is read from {KEY_VARIABLE}.", "URL"),
    ] = None
    prompt: Annotated[
        str | None,
        Setting("Your instructions to the server, or a whole prompt with {passage} in it.", "FILE", role="input"),
    ] = None
    examples: Annotated[
        str | None, Setting(f"Show the server up to {MAX_EXAMPLES} pairs of this file.", "GOLD", role="input")
    ] = None
    answers_by: Annotated[
        str,
        Setting(
            "Who chooses the answers. With auto, the generator does in English, and the server in other languages.",
            choices=("auto", "generator", "server"),
        ),
    ] = "auto"
    writer_option: Annotated[
        Sequence[str], Setting("A field of each request. VALUE is JSON or text; null leaves a field out.", "KEY=VALUE")
    ] = ()
    writer_concurrency: Annotated[int, Setting("How many requests each worker has open.", ge=1, le=1024)] = 8
    token_budget: Annotated[
        int | None, Setting("Stop once the job has used N tokens. With a higher N it resumes.", ge=1)
    ] = None
    writer_key_secret: Annotated[
        str | None, Setting("Read the key from Google's Secret Manager: projects/PROJECT/secrets/SECRET.", "NAME")
    ] = None

    def check_server_settings(self) -> None:
        """Normalise the URL and the secret's name, and refuse a setting that is wrong or would have no effect."""
        if self.writer_url is None:
            for name, parameter in parameters_of(ServerSettings).items():
                if getattr(self, name) != parameter.default:
                    raise InputError(f"{name} applies to your own model; give writer_url, or leave it out")
            return
        object.__setattr__(self, "writer_url", checked_url(self.writer_url))
        if self.writer_key_secret is not None:
            object.__setattr__(self, "writer_key_secret", _checked_secret_name(self.writer_key_secret))
        parse_options(self.writer_option)


def key_from_environment() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()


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
    key = key_from_environment()
    has_key = bool(key) and key in unquote(parts.path).split("/")
    if has_key or re.search("[@?#;=]", url) or _KEY_IN_PATH.search(_ACCOUNT_ID.sub("", parts.path)):
        raise InputError(f"writer_url has a login, a query or what may be a key; leave it out, and set {KEY_VARIABLE}")
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/chat/completions') or '/v1'}"


def parse_options(options: Sequence[str]) -> dict[str, Any]:
    """Parse KEY=VALUE options into request fields. The manifest records them, so a key is refused, and not shown."""
    key = key_from_environment()
    fields: dict[str, Any] = {}
    for option in options:
        if _KEY_IN_OPTION.search(option) or (len(key) >= 8 and key in option):
            raise InputError(f"writer_option has what may be a key; leave it out, and set {KEY_VARIABLE}")
        name, separator, value = (part.strip() for part in option.partition("="))
        if not (separator and value and name.isidentifier()):
            raise InputError("writer_option must be KEY=VALUE, such as top_p=0.9; give a nested field's value as JSON")
        if name in _RESERVED_FIELDS:
            raise InputError(f"writer_option cannot set {name}; {_RESERVED_FIELDS[name]}")
        if name in fields:
            raise InputError(f"writer_option sets {name} twice; give it once")
        fields[name] = _parse_value(name, value)
    return fields


def _parse_value(name: str, value: str) -> Any:
    """Parse an option's value as JSON, or else keep it as text. Python's True and False are understood too."""
    try:
        return json.loads(value.lower() if value in ("True", "False") else value, parse_constant=str)
    except ValueError as error:
        if value.startswith(("{", "[", '"')):
            remedy = "put the whole option in single quotes, and its strings in double quotes"
            raise InputError(f"writer_option {name} is not valid JSON ({error}); {remedy}") from error
        return value


def _checked_secret_name(name: str) -> str:
    """Return the name of a secret's version. A wrong name is not shown, since it may be the key itself."""
    match = _SECRET_NAME.fullmatch(name.strip())
    if not match:
        raise InputError("writer_key_secret names no secret; give projects/PROJECT/secrets/SECRET, and never the key")
    return match[0] if match[1] else f"{match[0]}/versions/latest"
