"""One typed environment per stack: read it, prove it, then refuse it or declare it."""

from .program import run
from .wiring import Deployed

__all__ = ["Deployed", "run"]
