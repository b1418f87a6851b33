"""The Feast operator."""

from .addon import ADDON

__all__ = ["ADDON"]
