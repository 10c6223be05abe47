"""Reading the server's key, which happens only in the process that sends the requests."""

import re

from qgcore.errors import InputError
from qgcore.pairs.server.settings import KEY_VARIABLE, key_from_environment


def read_key(secret_name: str | None) -> str:
    """Read the key from a version of a secret in Secret Manager, or else from the environment. It may be empty."""
    key = _read_secret(secret_name) if secret_name else key_from_environment()
    if not re.fullmatch(r"[!-~]*", key):  # the HTTP library's own refusal would quote it
        source = secret_name or KEY_VARIABLE
        raise InputError(f"{source} has a space or a character outside ASCII; set it to the key alone")
    return key


def _read_secret(name: str) -> str:
    try:
        from google.api_core.exceptions import GoogleAPIError
        from google.auth.exceptions import GoogleAuthError
        from google.cloud import secretmanager
    except ImportError as error:
        raise InputError("writer_key_secret needs Google's client; install pivotqa's `gcp` extra") from error

    try:
        version = secretmanager.SecretManagerServiceClient().access_secret_version(name=name)
    except (GoogleAPIError, GoogleAuthError) as error:
        remedy = "check its name, and that the account has roles/secretmanager.secretAccessor on it"
        raise InputError(f"{name}: cannot be read ({' '.join(str(error).split())}); {remedy}") from error
    return version.payload.data.decode(errors="replace").strip()
