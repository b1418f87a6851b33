"""The scheduler's filters that depend on where other pods are. Each keeps counts by topology domain."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING

from ..kube.names import HOSTNAME
from .nodes import NodeGroup
from .pods import Pod, Volume

if TYPE_CHECKING:
    from .layout import Layout

EVERYWHERE = ""
"""The key by which the whole cluster is one domain."""


class State(IntEnum):
    OPEN = 0
    TAINTED = 1
    """It is cordoned, or does not answer."""
    DELETED = 2


@dataclass(eq=False, slots=True)
class Node:
    group: NodeGroup
    index: int
    free: dict[str, int]
    state: State = State.OPEN

    @property
    def is_added(self) -> bool:
        return self.index >= self.group.present

    def domain(self, key: str) -> Hashable:
        """None if it lacks the label."""
        if key == HOSTNAME:
            return self.group, self.index
        return self.group.domain(key) if key else EVERYWHERE

    def has_room(self, pod: Pod) -> bool:
        return all(self.free[resource] >= wanted for resource, wanted in pod.requests.items())


Test = Callable[[Node], bool]


@dataclass(frozen=True, eq=False)
class Census:
    """Counts `members` in each domain of `key`: on `groups`, or on any node."""

    key: str
    members: frozenset[Pod]
    groups: frozenset[NodeGroup] | None = None
    overlooks: State = State.DELETED
    """Nodes in this state, or a worse one, do not count."""

    def domain_of(self, node: Node) -> Hashable:
        counts = node.state < self.overlooks and (self.groups is None or node.group in self.groups)
        return node.domain(self.key) if counts else None


@dataclass(frozen=True, eq=False, kw_only=True)
class Rule(ABC):
    holders: frozenset[Pod]
    says: str
    """What it asks, for a person."""
    fix: str
    doubt: str = ""
    """What must be so for it to hold as it is modelled."""
    is_by_revision: bool = False
    """In a rollout, it holds among the new pods and not between new and old."""
    is_of_volumes: bool = False

    @property
    def censuses(self) -> Sequence[Census]:
        return ()

    @property
    def restrains(self) -> frozenset[Pod]:
        return self.holders

    @cached_property
    def pods(self) -> frozenset[Pod]:
        """All that have a part in it."""
        return self.holders.union(*(census.members for census in self.censuses))

    @abstractmethod
    def test(self, pod: Pod, layout: "Layout") -> Test:
        """Which nodes may take one more of `pod`, as the layout now is."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Apart(Rule):
    """No domain has both a holder and a pod that it shuns."""

    holding: Census
    shunned: Census

    @property
    def censuses(self) -> Sequence[Census]:
        return self.holding, self.shunned

    @property
    def restrains(self) -> frozenset[Pod]:
        return self.pods

    def test(self, pod: Pod, layout: "Layout") -> Test:
        sides = ((self.holding, self.shunned), (self.shunned, self.holding))
        taken = [layout.counts(other) for own, other in sides if pod in own.members]
        return lambda node: not any(node.domain(self.holding.key) in counts for counts in taken)


@dataclass(frozen=True, eq=False, kw_only=True)
class Near(Rule):
    """A holder needs a partner in its domain of each key. One that is a partner itself may be the first."""

    partners: tuple[Census, ...]

    @property
    def censuses(self) -> Sequence[Census]:
        return self.partners

    def test(self, pod: Pod, layout: "Layout") -> Test:
        found = {census.key: layout.counts(census) for census in self.partners}
        if pod in self.partners[0].members and not any(found.values()):
            return lambda node: True
        return lambda node: all(node.domain(key) in counts for key, counts in found.items())


@dataclass(frozen=True, eq=False, kw_only=True)
class Skew(Rule):
    """A holder may not take its domain more than `max_skew` above the emptiest."""

    counted: Census
    max_skew: int
    min_domains: int

    @property
    def censuses(self) -> Sequence[Census]:
        return (self.counted,)

    def test(self, pod: Pod, layout: "Layout") -> Test:
        counts, key = layout.counts(self.counted), self.counted.key
        sure, possible = self.domains(
            lambda group: layout.size(group) - layout.closed(group, self.counted.overlooks)
        )
        least = 0 if sure < self.min_domains or len(counts) < possible else min(counts.values(), default=0)
        most = least + self.max_skew - (pod in self.counted.members)
        return lambda node: counts.get(node.domain(key), 0) <= most

    def domains(self, size: Callable[[NodeGroup], int]) -> tuple[int, int]:
        """How many there are for sure, and how many there may be."""
        key, groups = self.counted.key, [group for group in self.counted.groups or () if size(group)]
        if key == HOSTNAME:
            return sum(size(g) for g in groups if not g.is_odd), sum(map(size, groups))
        unknown = [group for group in groups if group.is_odd and key in group.zone_keys]
        sure = {group.domain(key) for group in groups if group not in unknown}
        return len(sure), len(sure.union(*(group.zones for group in unknown)))


@dataclass(frozen=True, eq=False, kw_only=True)
class Stock(Rule):
    """Each holder takes one of `volumes` for each of its claims on them."""

    volumes: tuple[Volume, ...]

    def test(self, pod: Pod, layout: "Layout") -> Test:
        return lambda node: len(layout.volumes_for(pod, node)) == len(pod.stocks)
