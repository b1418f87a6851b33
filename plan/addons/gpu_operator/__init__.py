"""The NVIDIA GPU Operator."""

from .addon import ADDON

__all__ = ["ADDON"]
