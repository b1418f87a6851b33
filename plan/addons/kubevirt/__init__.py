"""KubeVirt."""

from .addon import ADDON

__all__ = ["ADDON"]
