"""A pod that the plan expects, and where it can run."""

from dataclasses import dataclass
from typing import NamedTuple

from ...kube.objects import Json, name_of
from ...placement.pods import Pod
from ...spec.manifests import Written
from .bundle import Bundle, Owner


@dataclass(frozen=True, eq=False)
class PlannedPod:
    """A pod and its replicas. `written` is the object, which an operator may have `made` it from."""

    bundle: Bundle
    pod: Pod
    source: Written
    made: bool

    @property
    def subject(self) -> str:
        return self.bundle.subject

    @property
    def owner(self) -> Owner:
        return self.bundle.owner

    @property
    def written(self) -> Json:
        return self.source.obj

    @property
    def role(self) -> str:
        """`starter` for the pod `zone-starter` that an operator makes from `zone`."""
        return self.pod.name.removeprefix(f"{name_of(self.written)}-") if self.made else self.pod.name


class EligiblePools(NamedTuple):
    """Where a pod can run."""

    planned: PlannedPod
    pools: tuple[str, ...]

    @property
    def pod(self) -> Pod:
        return self.planned.pod
