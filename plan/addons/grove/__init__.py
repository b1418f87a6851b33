"""Grove."""

from .addon import ADDON

__all__ = ["ADDON"]
