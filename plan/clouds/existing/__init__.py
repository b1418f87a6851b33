"""Any cluster in a kubeconfig, whose nodes Hardpoint adopts."""

from .cloud import Existing

__all__ = ["Existing"]
