"""A model on a server, as it travels to the workers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Endpoint:
    """Where requests go, what the user wants in each, and how many may be sent. It holds no key."""

    url: str
    model: str
    options: Mapping[str, Any] = field(default_factory=dict)  # request fields; one that is None is left out
    temperature: float = 0.0
    requires_temperature: bool = True  # false if a recipe chose it, and a server that refuses it may use its own
    seed: int = 0  # it is sent only with a temperature
    concurrency: int = 8
    token_budget: int | None = None
    key_secret: str | None = None  # the name of a secret's version in Secret Manager

    @property
    def required_fields(self) -> dict[str, Any]:
        """The request fields that the user asked for, which are never dropped to suit a server."""
        sampling = {"temperature": self.temperature} if self.temperature and self.requires_temperature else {}
        return sampling | dict(self.options)
