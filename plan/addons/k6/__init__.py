"""The k6 operator."""

from .addon import ADDON

__all__ = ["ADDON"]
