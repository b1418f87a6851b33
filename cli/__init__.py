"""The `hardpoint` command: arguments and presentation."""

from .app import main

__all__ = ["main"]
