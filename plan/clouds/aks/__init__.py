"""AKS: what its nodes look like, what it refuses, and what is sent to it."""

from .cloud import Aks

__all__ = ["Aks"]
