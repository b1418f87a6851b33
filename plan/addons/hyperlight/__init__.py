"""The Hyperlight device plugin."""

from .addon import ADDON

__all__ = ["ADDON"]
