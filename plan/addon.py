"""What the planner needs to know of an add-on."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..kube.objects import Json
from ..spec.findings import Finding
from .bundle import Bundle, Hint
from .demands import Landing
from .shapes import Shape
from .site import Site


@dataclass(frozen=True)
class Addon:
    key: str
    """Its name under `addons`."""
    bundle: Callable[[Site, Sequence[Json]], Bundle]
    """Plans it, given the workloads' objects that need it."""
    serves: Callable[[Shape], object] = lambda pool: False
    reads: Callable[[Json], object] = lambda obj: False
    """Whether a workload's object needs it."""
    after: Sequence[str] = ()
    removal: str = ""
    """What uninstalling it deletes for everyone, since its CRDs go with it."""
    values: Any = dict
    """The shape of the chart values that its model reads."""
    workloads: Mapping[str, Callable[[Site, str, Any], Bundle]] = field(default_factory=dict)
    """The planner of each workload kind that it brings."""
    hint: Callable[[Shape, str], Hint | None] = lambda pool, key: None
    """Why a pool lacks one of its devices or labels."""
    inspect: Callable[[Json, str], Iterable[Finding]] = lambda obj, path: ()
    """What its webhook would reject, or its operator ignore, in an object that it reads."""
    review: Callable[[Site, Landing], Iterable[Finding]] = lambda site, landing: ()
    """Faults that the scheduler would not notice."""
    smoke_test: Callable[[Site, Shape, Mapping[str, int], str], Iterable[Json]] = lambda *_: ()
    """The objects that try a pool's devices, in the given namespace."""
