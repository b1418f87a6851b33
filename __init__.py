"""Hardpoint: Pulumi for Kubernetes clusters whose nodes differ. See docs/library.md."""

__version__ = "0.2.0"
__all__ = ["__version__"]
