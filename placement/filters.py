"""kube-scheduler's filters: what keeps one pod off one kind of node."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..kube.quantity import ATTACHABLE, EPHEMERAL, GI
from ..kube.taints import Taint
from .nodes import NodeGroup
from .pods import Constraints, Lifetime, Pod
from .selectors import AT_RUN_TIME, NodeAffinity, Requirement, Term


class Unmatched(NamedTuple):
    requirement: Requirement
    actual: str | None
    volume: str = ""
    """The one that asks for it, if the pod itself does not."""


class Untolerated(NamedTuple):
    taint: Taint


class Absent(NamedTuple):
    resource: str


class TooLarge(NamedTuple):
    resource: str
    wanted: int
    free: int


class Clash(NamedTuple):
    daemon: str


Obstacle = Unmatched | Untolerated | Absent | TooLarge | Clash

_BOUNDLESS = 2**40 * GI
EMPTY_TERM = Requirement("an empty nodeSelectorTerm", "Exists")


def barriers(constraints: Constraints, group: NodeGroup) -> Iterator[Unmatched | Untolerated]:
    """What labels and taints hold against a pod."""
    yield from unmatched((constraints.selector,), group) if constraints.selector else ()
    yield from unmatched(constraints.affinity, group)
    for volume in constraints.volumes:
        yield from (obstacle._replace(volume=volume.name) for obstacle in unmatched(volume.nodes, group))
    for taint in group.taints:
        if taint.blocks and not any(toleration.tolerates(taint) for toleration in constraints.tolerations):
            yield Untolerated(taint)


def unmatched(affinity: NodeAffinity | None, group: NodeGroup) -> list[Unmatched]:
    """Of several terms, the nearest is named."""

    def is_met(requirement: Requirement) -> bool:
        could_be = group.guesses.get(requirement.key) if requirement.is_guess_on(group.labels) else None
        return could_be(requirement) if could_be else requirement.met_by(group.labels)

    def unmet(term: Term) -> list[Unmatched]:
        return [Unmatched(r, group.labels.get(r.key)) for r in term or (EMPTY_TERM,) if not is_met(r)]

    return [] if affinity is None else min(map(unmet, affinity or ((),)), key=len)


def shortages(requests: Mapping[str, int], free: Mapping[str, int]) -> Iterator[Absent | TooLarge]:
    for resource, wanted in requests.items():
        if resource not in free:
            yield Absent(resource)
        elif wanted > free[resource]:
            yield TooLarge(resource, wanted, free[resource])


def evictions(pod: Pod, group: NodeGroup) -> Iterator[tuple[Taint, int]]:
    """NoExecute taints that the pod tolerates only for a while, and for how many seconds."""
    for taint in group.taints:
        if taint.effect == "NoExecute":
            first = next((t for t in pod.constraints.tolerations if t.tolerates(taint)), None)
            if first and first.seconds is not None:
                yield taint, first.seconds


def boundless(pods: Iterable[Pod]) -> dict[str, int]:
    """Every node has storage, and takes disks. Where it is not stated how much, that holds nothing back."""
    asked = {name for pod in pods for name in pod.requests}
    return {name: _BOUNDLESS for name in asked if name == EPHEMERAL or name.startswith(ATTACHABLE)}


class Fleet:
    """Node groups, with the DaemonSets among `pods` already running on them."""

    def __init__(self, groups: Sequence[NodeGroup], pods: Sequence[Pod]) -> None:
        self.groups, unstated = groups, boundless(pods)
        self.free = {group: {**unstated, **group.allocatable} for group in groups}
        self.daemons: dict[NodeGroup, list[Pod]] = {group: [] for group in groups}
        self._accepted: dict[Constraints, list[NodeGroup]] = {}
        self._by_label: dict[tuple[str, str], list[NodeGroup]] = defaultdict(list)
        for group in groups:
            for label in group.labels.items():
                self._by_label[label].append(group)
        for pod in pods:
            if pod.lifetime is Lifetime.DAEMON:
                for group in self.reach(pod):
                    self.daemons[group].append(pod)
                    for resource, wanted in pod.requests.items():
                        self.free[group][resource] -= wanted

    def reach(self, pod: Pod) -> list[NodeGroup]:
        """The groups on which one replica of `pod` could run, beside the DaemonSets."""
        return [group for group in self.accepting(pod.constraints) if not any(self._crowding(pod, group))]

    def obstacles(self, pod: Pod, group: NodeGroup) -> list[Obstacle]:
        return [*barriers(pod.constraints, group), *self._crowding(pod, group)]

    def _crowding(self, pod: Pod, group: NodeGroup) -> Iterator[Obstacle]:
        if pod.lifetime is Lifetime.DAEMON and pod in self.daemons[group]:
            return
        yield from shortages(pod.requests, self.free[group])
        for daemon in self.daemons[group]:
            if (pod.ports or pod.anti_affinity or daemon.anti_affinity) and pod.clashes_with(daemon):
                yield Clash(daemon.name)

    def accepting(self, constraints: Constraints) -> list[NodeGroup]:
        if constraints not in self._accepted:
            # Start from the rarest selected label, so a pinned pod costs the same in any fleet.
            shortlists = (
                [*self._by_label[r.key, r.values[0]], *self._by_label[r.key, AT_RUN_TIME]]
                for r in constraints.selector
            )
            shortlist = min(shortlists, key=len, default=self.groups)
            self._accepted[constraints] = [g for g in shortlist if not any(barriers(constraints, g))]
        return self._accepted[constraints]
