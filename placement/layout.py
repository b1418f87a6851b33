"""Pods on nodes, bound one at a time through the scheduler's filters, so that a layout can come about."""

import bisect
import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

from ..kube.names import HOSTNAME
from .filters import Fleet, unmatched
from .nodes import NodeGroup
from .pods import Pod, Volume
from .requests import plus
from .rules import Census, Node, State, Test
from .topology import Topology

_MOST_NODES = 100_000
Free = Mapping[str, int]


class Snapshot:
    """The nodes before any pod is scheduled: with their DaemonSets, and with the residents bound to them."""

    def __init__(self, fleet: Fleet, topology: Topology, residents: Iterable[Pod], *, likely: bool) -> None:
        self.fleet, self.topology = fleet, topology
        self.vacant = {group: dict(free) for group, free in fleet.free.items()}
        """What a node of each group has left without residents."""
        if likely:
            for group, free in self.vacant.items():
                for resource in group.likely.keys() & free.keys():
                    daemons = sum(pod.requests.get(resource, 0) for pod in fleet.daemons[group])
                    free[resource] = min(free[resource], group.likely[resource] - daemons)

        self.residents: dict[NodeGroup, dict[int, list[Pod]]] = {group: {} for group in fleet.groups}
        places = {name: (group, index) for group in fleet.groups for index, name in enumerate(group.names)}
        for pod in residents:
            if place := places.get(pod.spec["nodeName"]):
                self.residents[place[0]].setdefault(place[1], []).append(pod)

        self.counts: dict[Census, Counter[Hashable]] = defaultdict(Counter)
        for group in fleet.groups:
            has_members = any(pod in topology.counting for pod in fleet.daemons[group])
            for index in range(min(group.present, _MOST_NODES)) if has_members else self.residents[group]:
                node = Node(group, index, {})
                for census, domain in self.domains(self.fixed(node), node):
                    self.counts[census][domain] += 1
        self.most_used = 1 + sum(pod.replicas for pod in topology.reach)
        """More empty nodes of one group than this would change nothing."""

    def node(self, group: NodeGroup, index: int) -> Node:
        free = dict(self.vacant[group])
        if residents := self.residents[group].get(index):
            # The pods that were estimated are among them, and must not count twice.
            taken = plus(*(pod.requests for pod in residents))
            free = {
                name: min(left, self.fleet.free[group][name] - taken.get(name, 0))
                for name, left in free.items()
            }
        return Node(group, index, free)

    def fixed(self, node: Node) -> list[Pod]:
        return [*self.fleet.daemons[node.group], *self.residents[node.group].get(node.index, ())]

    def domains(self, pods: Iterable[Pod], node: Node) -> Iterator[tuple[Census, Hashable]]:
        """Where these pods count, on this node."""
        for pod in pods:
            for census in self.topology.counting.get(pod, ()):
                if (domain := census.domain_of(node)) is not None:
                    yield census, domain

    def room(self, groups: Iterable[NodeGroup], *, grow: bool) -> list[tuple[Free, int]]:
        """What nodes have free, and how many have that."""
        found: list[tuple[Free, int]] = []
        for group in groups:
            found += ((self.node(group, index).free, 1) for index in self.residents[group])
            found.append(
                (self.vacant[group], (group.most if grow else group.present) - len(self.residents[group]))
            )
        return [(free, count) for free, count in found if count]


class Move(NamedTuple):
    """`pod` is bound to `node`, or `leaves` it; or, with no pod, the node joins."""

    pod: Pod | None
    node: Node
    volumes: Sequence[Volume] = ()
    leaves: bool = False


class Layout:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.moves: list[Move] = []
        self.placed: Counter[Pod] = Counter()
        self._nodes: dict[NodeGroup, list[Node]] = {}
        self._added: Counter[NodeGroup] = Counter()
        self._counts: dict[Census, Counter[Hashable]] = {}
        self._taken: set[Volume] = set()
        self._closed: Counter[tuple[NodeGroup, State]] = Counter()
        self._ranked: dict[NodeGroup, list[Node]] = {}
        """The emptiest first. It is kept only for groups of which that was asked."""

    def size(self, group: NodeGroup) -> int:
        return group.present + self._added[group]

    def closed(self, group: NodeGroup, state: State) -> int:
        """How many of its nodes are in this state, or a worse one."""
        return sum(self._closed[group, each] for each in State if each >= state) if self._closed else 0

    def set_state(self, node: Node, state: State) -> None:
        """It must be empty, but for its DaemonSets."""
        self._closed.subtract([(node.group, node.state)])
        self._closed.update([(node.group, state)])
        node.state = state

    def nodes(self, group: NodeGroup) -> list[Node]:
        if group not in self._nodes:
            count = min(group.present, len(group.names) + self.snapshot.most_used, _MOST_NODES)
            self._nodes[group] = [self.snapshot.node(group, index) for index in range(count)]
        return self._nodes[group]

    def counts(self, census: Census) -> Counter[Hashable]:
        """By domain. It has none with a count of 0."""
        if census not in self._counts:
            self._counts[census] = Counter(self.snapshot.counts.get(census))
        return self._counts[census]

    def volumes_for(self, pod: Pod, node: Node) -> list[Volume]:
        """One for each of the pod's claims, as far as there are any."""
        chosen: list[Volume] = []
        for stock in pod.stocks:
            free = (volume for volume in stock if volume not in self._taken and volume not in chosen)
            chosen += islice((volume for volume in free if not unmatched(volume.nodes, node.group)), 1)
        return chosen

    def emptiest(self, groups: Iterable[NodeGroup], pod: Pod | None = None) -> Iterator[Node]:
        """Their open nodes, as the scheduler would favour them; without those that are too full for `pod`."""
        ranked = []
        for group in groups:
            if group not in self._ranked:
                self._ranked[group] = sorted(self.nodes(group), key=_fullness)
            bound = _fullness(Node(group, 0, {"cpu": 0, "memory": 0, **pod.requests})) if pod else math.inf
            ranked.append(islice(nodes := self._ranked[group], bisect.bisect(nodes, bound, key=_fullness)))
        return (node for node in heapq.merge(*ranked, key=_fullness) if not node.state)

    def candidates(self, pod: Pod, groups: Sequence[NodeGroup]) -> Iterator[Node]:
        """The nodes that take it, the emptiest first. A rule by zone is asked once for a whole group."""
        for rule in self.snapshot.topology.restraining.get(pod, ()):
            if rule.censuses and all(census.key != HOSTNAME for census in rule.censuses):
                passes = rule.test(pod, self)
                groups = [group for group in groups if passes(Node(group, 0, {}))]
        return filter(self.test(pod), self.emptiest(groups, pod))

    def test(self, pod: Pod) -> Test:
        """It holds until the layout changes."""
        tests = [rule.test(pod, self) for rule in self.snapshot.topology.restraining.get(pod, ())]
        return lambda node: all(test(node) for test in tests) and node.has_room(pod)

    def bind(self, pod: Pod, node: Node) -> None:
        self.make(Move(pod, node, self.volumes_for(pod, node)))

    def unbind(self, move: Move) -> None:
        self.make(move._replace(leaves=True))

    def join(self, group: NodeGroup) -> Node:
        self.make(Move(None, self.snapshot.node(group, self.size(group))))
        return self.moves[-1].node

    def make(self, move: Move) -> None:
        self.moves.append(move)
        self._apply(move, 1)

    def undo(self, moves: int) -> None:
        """Back to when it had this many."""
        while len(self.moves) > moves:
            self._apply(self.moves.pop(), -1)

    def _apply(self, move: Move, sign: int) -> None:
        pod, node, volumes, leaves = move
        sign, ranked = -sign if leaves else sign, self._ranked.get(node.group)
        if ranked is not None and (pod or sign < 0):
            ranked.remove(node)
        if pod:
            self.placed[pod] += sign
            self._taken.symmetric_difference_update(volumes)
            for resource, wanted in pod.requests.items():
                node.free[resource] -= sign * wanted
        else:
            self._added[node.group] += sign
            if sign > 0:
                self.nodes(node.group).append(node)
            else:
                self.nodes(node.group).pop()
        if ranked is not None and (pod or sign > 0):
            bisect.insort(ranked, node, key=_fullness)
        for census, domain in self.snapshot.domains([pod] if pod else self.snapshot.fixed(node), node):
            counts = self.counts(census)
            counts[domain] += sign
            if not counts[domain]:
                del counts[domain]

    def absorb(self, other: "Layout") -> None:
        """Take over a layout that shares no nodes and no rules with this one."""
        self.moves += other.moves
        self.placed.update(other.placed)
        self._nodes |= other._nodes
        self._added.update(other._added)
        self._counts |= other._counts
        self._taken |= other._taken
        self._ranked |= other._ranked

    def fill(self, pod: Pod, groups: Sequence[NodeGroup]) -> bool:
        """Bind the replicas that are left, each to the first node that takes it. False if some stay over."""
        cpu, memory = pod.requests.get("cpu", 0), pod.requests.get("memory", 0)
        is_restrained, test = pod in self.snapshot.topology.restraining, self.test(pod)
        while (left := pod.replicas - self.placed[pod]) > 0:
            for node in chain.from_iterable(map(self.nodes, groups)):
                # Most nodes are full, and this tells so much sooner than the test.
                while node.free["cpu"] >= cpu and node.free["memory"] >= memory and test(node):
                    self.bind(pod, node)
                    if self.placed[pod] == pod.replicas:
                        return True
                    test = self.test(pod)
            # A rule may now allow a node that it did not before.
            if not (is_restrained and pod.replicas - self.placed[pod] < left):
                if not self.grow(pod, groups):
                    return False
                test = self.test(pod)
        return True

    def spread(self, pod: Pod, groups: Sequence[NodeGroup], most: int | None = None) -> bool:
        """As `fill`, but as the scheduler would have it: on the emptiest nodes, and apart while it can."""
        hosts: set[Node] = set()
        for _ in range(pod.replicas - self.placed[pod] if most is None else most):
            node = next((node for node in self.candidates(pod, groups) if node not in hosts), None)
            if not node and hosts:
                hosts.clear()
                node = next(self.candidates(pod, groups), None)
            if node:
                self.bind(pod, node)
            elif not self.grow(pod, groups):
                return False
            hosts.add(self.moves[-1].node)
        return True

    def grow(self, pod: Pod, groups: Sequence[NodeGroup], test: Callable[[Pod], Test] | None = None) -> bool:
        """Add a node for one replica, as the autoscaler would: only if the pod can then run there."""
        pools = list(dict.fromkeys(group.pool for group in groups))
        before = len(self.moves)
        for group in sorted(
            groups, key=lambda group: (group.heft, pools.index(group.pool), self.size(group))
        ):
            if self.size(group) < group.most:
                node = self.join(group)
                if (test or self.test)(pod)(node):
                    self.bind(pod, node)
                    return True
                self.undo(before)
        return False


def _fullness(node: Node) -> float:
    whole = node.group.allocatable
    return -node.free["cpu"] / (whole["cpu"] or 1) - node.free["memory"] / (whole["memory"] or 1)
