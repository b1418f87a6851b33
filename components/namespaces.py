"""Namespaces that several components share."""

from .declared import Declared


class Namespaces(Declared):
    """A whole stack's namespaces for workloads or smoke tests, each with the mirror's pull secret."""

    token = "hardpoint:index:Namespaces"
