"""Nodes are drained or lost, and their pods look for room on the rest. The other pods stay where they are.

The end can depend on the order of arrival and on the scheduler's choices. So it is played with the small
pods first on the emptiest nodes, then with the large ones first on the fullest, and then, while that is
cheap, at random.
"""

import random
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from ...kube.names import ZONE
from ..nodes import NodeGroup
from ..pods import Pod, Tie
from ..rules import Node, State
from .budgets import Budget
from .hindrances import Hindrance, Prospect, why_pending
from .steady import Replica, Steady

_MOST_PLAYS, _MOST_WORK = 40, 100_000
"""The work is plays times replicas times nodes, for each node in turn."""


class _Temper(NamedTuple):
    order: Callable[[Sequence[Replica]], list[Replica]]
    pick: Callable[[Iterator[Node]], Node | None]


def drain(
    steady: Steady, node: Node, budgets: Mapping[Pod, Sequence[Budget]], *, surge: bool = False
) -> Prospect:
    """With `surge`, a new node like it joins first."""
    with steady.restored():
        if surge:
            steady.layout.join(node.group)
        return _Evacuation(steady, [node], State.TAINTED, budgets).prospect()


def loss(steady: Steady, nodes: Sequence[Node], state: State, dead: Collection[NodeGroup] = ()) -> Prospect:
    """`dead` groups get no new nodes."""
    return _Evacuation(steady, nodes, state, None, dead).prospect()


@dataclass
class _Evacuation:
    steady: Steady
    nodes: Sequence[Node]
    state: State
    budgets: Mapping[Pod, Sequence[Budget]] | None
    """None where the nodes are lost, and nobody is asked."""
    dead: Collection[NodeGroup] = ()

    def prospect(self) -> Prospect:
        replicas = [replica for node in self.nodes for replica in self.steady.on.get(node, ())]
        rng, extra = (
            random.Random(0),
            min(_MOST_PLAYS, _MOST_WORK // (len(replicas) * self.steady.size**2 or 1)),
        )
        likely = _Temper(partial(sorted, key=_size), _first)
        lucky = _Temper(partial(sorted, key=_size, reverse=True), _last if extra else _first)
        any_way = _Temper(
            lambda some: rng.sample(some, len(some)), lambda nodes: rng.choice([*nodes] or [None])
        )
        with self._closed(replicas):
            first = self._play(replicas, likely)
            if not extra and not first.stuck:
                return first
            for temper in (lucky, *[any_way] * extra):
                if bool((other := self._play(replicas, temper)).stuck) != bool(first.stuck):
                    return (first if first.stuck else other)._replace(is_sure=False)
        return first

    @contextmanager
    def _closed(self, replicas: Sequence[Replica]) -> Iterator[None]:
        """Some rules count no pods on a closed node, so they are taken off while its state changes."""
        layout = self.steady.layout
        with self.steady.restored():
            for replica in replicas:
                layout.unbind(replica.move)
            for node in self.nodes:
                layout.set_state(node, self.state)
            with self.steady.restored():
                if self.budgets is not None:
                    for replica in replicas:
                        layout.make(replica.move)
                yield
            for node in self.nodes:
                layout.set_state(node, State.OPEN)

    def _play(self, replicas: Sequence[Replica], temper: _Temper) -> Prospect:
        layout, ordered = self.steady.layout, temper.order(replicas)
        held, pending = ([], ordered) if self.budgets is None else (ordered, [])
        with self.steady.restored() as start:
            before = None
            while before != len(layout.moves):
                before, staying = len(layout.moves), []
                for replica in held:
                    if not self._leaves(replica, temper):
                        staying.append(replica)
                    elif not replica.pod.migration:
                        pending.append(replica)
                held, pending = (
                    staying,
                    [r for r in pending if r.pod.kind == "Pod" or not self._lands(r, temper)],
                )
            homeless = [self._why_pending(replica) for replica in _one_of_each(pending)]
            if self.budgets is None:
                return Prospect(homeless, moves=layout.moves[start:])
            stuck = [self._why_held(replica, homeless) for replica in _one_of_each(held)]
            return Prospect(stuck, homeless, moves=layout.moves[start:])

    def _budgets_of(self, pod: Pod) -> Sequence[Budget]:
        return (self.budgets or {}).get(pod, ())

    def _leaves(self, replica: Replica, temper: _Temper) -> bool:
        layout, budgets, migration = self.steady.layout, self._budgets_of(replica.pod), replica.pod.migration
        if migration:
            may_go = not self._obstacle(replica.pod) and self._lands(replica, temper)
        else:
            may_go = len(budgets) < 2 and all(budget.allows_now(layout) for budget in budgets)
        if may_go:
            layout.unbind(replica.move)
        return may_go

    def _obstacle(self, pod: Pod) -> str:
        """To its migration."""
        if (room := self.steady.headroom.get(pod)) and not room.replicas:
            return f"it must migrate, and the quota {room.quota} has no {room.key} left for its copy"
        return pod.migration.obstacle if pod.migration else ""

    def _groups(self, replica: Replica) -> list[NodeGroup]:
        return [group for group in self.steady.reach(replica) if group not in self.dead]

    def _lands(self, replica: Replica, temper: _Temper) -> bool:
        pod, layout, groups = replica.pod, self.steady.layout, self._groups(replica)
        if node := temper.pick(layout.candidates(pod, groups)):
            layout.bind(pod, node)
        return bool(node) or layout.grow(pod, groups)

    def _why_pending(self, replica: Replica) -> Hindrance:
        pod, (_, node, volumes, _) = replica
        if pod.kind == "Pod" and not (pod.migration and self.budgets is not None):
            return Hindrance(pod, "it has no controller to make it anew", "give it one, such as a Deployment")
        if Tie.NODE in pod.ties:
            return Hindrance(pod, "its volume is on its node, and cannot follow it", "use network storage")
        found = why_pending(self.steady, pod, self._groups(replica))
        if not self.steady.is_tied(replica):
            return found
        if volumes:
            cause = f"its volume {volumes[0].name} cannot follow it, and beside that {found.cause}"
            return Hindrance(pod, cause, "use network storage")
        cause = f"its disk is tied to the zone {node.domain(ZONE)}, where {found.cause}"
        return found._replace(cause=cause, fix="use a class of zone-redundant disks")

    def _why_held(self, replica: Replica, homeless: Sequence[Hindrance]) -> Hindrance:
        pod, budgets = replica.pod, self._budgets_of(replica.pod)
        if pod.migration and (obstacle := self._obstacle(pod)):
            return Hindrance(pod, obstacle, pod.migration.otherwise, is_inherent=True)
        if pod.migration:
            found = self._why_pending(replica)
            return Hindrance(pod, f"it must migrate, and {found.cause}", pod.migration.otherwise, True)
        if len(budgets) > 1:
            both = f"{budgets[0].name} and {budgets[1].name}"
            cause = f"it is under two disruption budgets, {both}, and so can never be evicted"
            return Hindrance(pod, cause, "remove one, or narrow its selector", is_inherent=True)
        (budget,) = budgets
        named = f"its disruption budget {budget.name} ({budget.says})"
        if budget.allowed <= 0:
            return Hindrance(pod, f"{named} allows no eviction", budget.fix, is_inherent=True)
        awaited = next(each for each in homeless if each.pod in budget.members)
        cause = f"{named} waits for an evicted {awaited.pod.name}, and {awaited.cause}"
        return awaited._replace(pod=pod, cause=cause, fix=awaited.fix or "let the budget allow more")


def _one_of_each(replicas: Iterable[Replica]) -> Iterable[Replica]:
    """Pods that are only estimated are nobody's concern."""
    return {replica.pod: replica for replica in replicas if not replica.pod.estimated}.values()


def _size(replica: Replica) -> float:
    whole = replica.move.node.group.allocatable
    return max(amount / whole[name] for name, amount in replica.pod.requests.items() if whole.get(name))


def _first(nodes: Iterator[Node]) -> Node | None:
    return next(nodes, None)


def _last(nodes: Iterator[Node]) -> Node | None:
    return next(reversed(list(nodes)), None)
