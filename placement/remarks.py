"""What there is to say of a pod, other than where it can run and whether there is room."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from ..kube.names import did_you_mean


class Nature(Enum):
    REJECTED = auto()
    """The API server or a provisioner refuses it."""
    MISSING = auto()
    """It needs something that is not there, but that someone else could add."""
    RISKY = auto()
    """It can land, but what the scheduler or a provisioner chooses may keep it from that."""
    UNKNOWABLE = auto()
    """It depends on something that the input cannot say."""
    UNMODELLED = auto()
    """Its remark's cause only names the feature."""


class Remark(NamedTuple):
    """`cause` reads on from the pod's name."""

    nature: Nature
    cause: str
    fix: str = ""


def missing(kind: str, name: str, known: Iterable[str], fix: str = "") -> Remark:
    fix = did_you_mean(name, known, fix or f"add the {kind} to the stack", 1)
    return Remark(Nature.MISSING, f"needs the {kind} {name}", fix)
