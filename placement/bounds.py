"""Counting arguments that show that no packing exists."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from .nodes import NodeGroup
from .pods import Pod


class Shortfall(NamedTuple):
    """`pods` can run only on `groups`, and need more than those have at their largest.

    With a `size`, the count is of pods that each want that much of `resource` or more. Without
    one, it is of `resource` itself. With no `resource`, it is of nodes, for pods that cannot
    share one; and if nothing is `wanted` either, every arrangement was tried.
    """

    pods: tuple[Pod, ...]
    groups: frozenset[NodeGroup]
    resource: str | None = None
    wanted: int = 0
    available: int = 0
    size: int | None = None


def refute(
    pods: Collection[Pod], groups: frozenset[NodeGroup], free: Mapping[NodeGroup, Mapping[str, int]]
) -> Shortfall | None:
    return next((s for s in _counts(pods, groups, free) if s.wanted > s.available), None)


def _counts(
    pods: Collection[Pod], groups: frozenset[NodeGroup], free: Mapping[NodeGroup, Mapping[str, int]]
) -> Iterator[Shortfall]:
    users: dict[str, list[Pod]] = {}
    for resource in sorted({resource for pod in pods for resource in pod.requests}):
        asking = [pod for pod in pods if resource in pod.requests]
        users[resource] = sorted(asking, key=lambda pod: -pod.requests[resource])
        wanted = sum(pod.requests[resource] * pod.replicas for pod in asking)
        available = sum(free[group].get(resource, 0) * group.most for group in groups)
        yield Shortfall(tuple(users[resource]), groups, resource, wanted, available)

    for resource, asking in users.items():
        replicas = 0
        for index, pod in enumerate(asking, 1):
            replicas += pod.replicas
            size = pod.requests[resource]
            if index == len(asking) or asking[index].requests[resource] < size:
                slots = sum(free[group].get(resource, 0) // size * group.most for group in groups)
                yield Shortfall(tuple(asking[:index]), groups, resource, replicas, slots, size)

    loners = [pod for pod in pods if pod.clashes_with(pod)]
    for first in loners:
        rivals = [first]
        for pod in loners:
            if pod is not first and all(pod.clashes_with(rival) for rival in rivals):
                rivals.append(pod)
        yield Shortfall(
            tuple(rivals), groups, None, sum(p.replicas for p in rivals), sum(g.most for g in groups)
        )
