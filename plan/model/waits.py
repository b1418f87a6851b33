"""What `up` waits for, where Pulumi's own idea of ready would report success too soon."""

from collections.abc import Callable
from typing import Protocol

from ...kube.objects import Json


class Reader(Protocol):
    """A running cluster."""

    def get(self, path: str) -> Json | None: ...

    def items(self, path: str, labels: str = "") -> list[Json]: ...


Wait = Callable[..., str | None]
"""Takes a Reader and a check's `params`. Returns what it is still waiting for, or None."""


class Failed(Exception):
    """Raised by a wait when waiting cannot help."""
