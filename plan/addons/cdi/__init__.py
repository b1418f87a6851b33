"""The Containerized Data Importer."""

from .addon import ADDON

__all__ = ["ADDON"]
