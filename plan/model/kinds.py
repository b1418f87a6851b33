"""What Hardpoint knows of a kind of custom resource."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from ...kube.objects import Json, built_in_shape, pod_specs_in
from ...kube.schema import METADATA, Shape, require

Peers = Mapping[str, Json]
"""Objects that others depend on, by kind (an operator's one configuration) or by name (the operator)."""
TOGETHER = "hardpoint.dev/together"
"""An annotation on modelled Jobs: those with the same value must all run at once."""


class CustomKind(NamedTuple):
    shape: Shape = dict
    """The part of it that `make` and the add-on's rules read."""
    make: Callable[[Json, Peers], list[Json]] | None = None
    """The objects that its operator makes from it."""
    pod_specs: Callable[[Json], Iterable[Json]] | None = pod_specs_in
    """Where a workload's placement goes. None if its operator reads that from fields of its own."""
    pod_prefix: str = ""
    """What its pods' names have before its own."""
    tolerates: str = ""
    """Why its pods cannot be given tolerations, if they cannot."""
    keep_off: str = ""
    """How to keep its pods off a pool, if not with a selector."""


ORDINARY = CustomKind()


def require_shape(obj: Json, kind: CustomKind) -> None:
    """Raises Malformed unless all that the planner will read of a user's object is there to be read."""
    require(obj["metadata"], METADATA, "metadata")
    require(obj, built_in_shape(obj) if kind is ORDINARY else kind.shape)
