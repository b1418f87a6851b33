"""NVIDIA's DRA driver, for multi-node NVLink."""

from .addon import ADDON

__all__ = ["ADDON"]
