"""Counting arguments that show that no layout exists."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from ..kube.names import HOSTNAME
from .layout import Free, Snapshot
from .nodes import NodeGroup
from .pods import Pod
from .rules import Apart, Node, Rule

Reach = Mapping[Pod, Sequence[NodeGroup]]
_SIZES_TRIED = 8


class Shortfall(NamedTuple):
    """`pods` can run only on `groups`, and need more than those have at their largest.

    With a `size`, the count is of places for pods that want that much of `resource`. Without one, it is of
    `resource` itself. With no `resource`, it is of the domains of a rule that keeps the pods apart; and if
    nothing is `wanted` either, every arrangement was tried.
    """

    pods: tuple[Pod, ...]
    groups: frozenset[NodeGroup]
    resource: str | None = None
    wanted: int = 0
    available: int = 0
    size: int | None = None
    rules: tuple[Rule, ...] = ()
    doubt: str = ""
    """What must be so for it to be certain."""


def overdrawn(snapshot: Snapshot, reach: Reach, *, grow: bool = True) -> bool:
    """Whether the pods want more of something than all their nodes have. It is quick."""
    scope = frozenset(chain.from_iterable(reach.values()))
    return any(s.wanted > s.available for s in _totals(list(reach), scope, snapshot.room(scope, grow=grow)))


def refute(
    snapshot: Snapshot, reach: Reach, suspects: Iterable[Pod], *, grow: bool = True
) -> list[Shortfall]:
    """It looks at the nodes that each suspect can reach, with all the pods that are confined to those."""
    confined: dict[frozenset[NodeGroup], list[Pod]] = {}
    for pod, groups in reach.items():
        confined.setdefault(frozenset(groups), []).append(pod)
    suspects = list(suspects)
    rules = dict.fromkeys(rule for pod in suspects for rule in snapshot.topology.restraining.get(pod, ()))
    found = [
        s for rule in rules if isinstance(rule, Apart) and (s := _too_few_domains(rule, reach, grow=grow))
    ]

    scopes = dict.fromkeys([*(frozenset(reach[pod]) for pod in suspects), frozenset().union(*confined)])
    short: list[frozenset[NodeGroup]] = []
    for scope in sorted(scopes, key=len):
        if not any(earlier <= scope for earlier in short):
            pods = [pod for within, pods in confined.items() if within <= scope for pod in pods]
            room = snapshot.room(scope, grow=grow)
            counts = chain(_totals(pods, scope, room), _places(pods, scope, room))
            if shortfall := next((s for s in counts if s.wanted > s.available), None):
                found.append(shortfall)
                short.append(scope)
    return found


def _users(pods: Iterable[Pod]) -> dict[str, list[Pod]]:
    users = defaultdict(list)
    for pod in pods:
        for resource in pod.requests:
            users[resource].append(pod)
    return dict(sorted(users.items()))


def _totals(
    pods: Sequence[Pod], scope: frozenset[NodeGroup], room: Sequence[tuple[Free, int]]
) -> Iterator[Shortfall]:
    for resource, users in _users(pods).items():
        wanted = sum(pod.requests[resource] * pod.replicas for pod in users)
        available = sum(max(free.get(resource, 0), 0) * count for free, count in room)
        yield Shortfall(tuple(users), scope, resource, wanted, available)


def _places(
    pods: Sequence[Pod], scope: frozenset[NodeGroup], room: Sequence[tuple[Free, int]]
) -> Iterator[Shortfall]:
    """Nodes are cut into places of one size, by Carlier, Clautiaux and Moukrim's dual feasible function."""
    for resource, users in _users(pods).items():
        nodes: Counter[int] = Counter()
        for free, count in room:
            nodes[max(free.get(resource, 0), 0)] += count
        demand: Counter[int] = Counter()
        for pod in users:
            demand[pod.requests[resource]] += pod.replicas
        largest = max(nodes, default=0)
        for size in _sizes(demand, largest):
            wanted = sum(count * _taken(amount, size, nodes, largest) for amount, count in demand.items())
            available = sum(free // size * count for free, count in nodes.items())
            if wanted > available:
                takers = (pod for pod in users if _taken(pod.requests[resource], size, nodes, largest))
                yield Shortfall(tuple(takers), scope, resource, wanted, available, size)


def _sizes(demand: Counter[int], largest: int) -> list[int]:
    """The commonest, and those that waste the most: just too large for 2, 3 or more to a node."""
    commonest = sorted(demand, key=lambda size: size * demand[size])[-_SIZES_TRIED:]
    awkward = (min((s for s in demand if s * parts > largest), default=0) for parts in range(1, _SIZES_TRIED))
    return sorted({*commonest, *awkward} - {0}, reverse=True)


def _taken(amount: int, size: int, nodes: Iterable[int], largest: int) -> int:
    """A pod that takes over half of any node also takes the places that it spoils."""
    if 2 * amount <= largest:
        return amount // size
    return min(
        (free // size - (free - amount) // size for free in nodes if free >= amount), default=amount // size
    )


def _too_few_domains(rule: Apart, reach: Reach, *, grow: bool) -> Shortfall | None:
    loners = sorted(
        (pod for pod in rule.holders & rule.shunned.members if pod in reach), key=lambda p: p.name
    )
    scope, key = frozenset(group for pod in loners for group in reach[pod]), rule.holding.key
    sizes = {group: size for group in scope if (size := group.most if grow else group.present)}
    domains = {Node(group, 0, {}).domain(key) for group in sizes}
    wanted, available = (
        sum(pod.replicas for pod in loners),
        sum(sizes.values()) if key == HOSTNAME else len(domains),
    )
    if None in domains or wanted <= available:
        return None
    return Shortfall(tuple(loners), scope, None, wanted, available, rules=(rule,), doubt=rule.doubt)
