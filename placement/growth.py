"""How large pools must be for their shortfalls to go. Each size that is given was proved."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ..kube.names import HOSTNAME
from .bounds import Shortfall
from .nodes import NodeGroup
from .outcome import Outcome
from .pods import Lifetime, Pod
from .rules import Node

_MOST_ROUNDS = 12
_CAREFUL_ROUNDS = 7
"""Until then a small pool grows by no more than it surely lacks, so that the size found is the least."""


def pool_to_grow(shortfall: Shortfall) -> str | None:
    """None where more nodes could not help."""
    is_by_domain = shortfall.wanted and any(c.key != HOSTNAME for r in shortfall.rules for c in r.censuses)
    if is_by_domain or shortfall.pods[0].lifetime is Lifetime.DAEMON:
        return None
    return max(
        shortfall.groups, key=lambda g: (g.allocatable.get(shortfall.resource or "cpu", 0), g.pool)
    ).pool


def sizes_that_fit(
    pools: Sequence[NodeGroup], outcome: Outcome, fit: Callable[[Sequence[NodeGroup]], Outcome]
) -> dict[Pod, tuple[str, int]]:
    """By the pod that is blamed, or undecided: a pool, and a size at which it fits beside all the rest."""
    chosen = {
        s.pods[0]: pool
        for s in outcome.shortfalls
        if (pool := pool_to_grow(s)) and _fits_a_new_node(s.pods[0], outcome)
    }
    chosen |= {pod: outcome.eligible[pod][0].pool for pod in outcome.undecided if outcome.eligible[pod]}
    sizes = {pool.pool: pool.most for pool in pools}
    found: dict[Pod, tuple[str, int]] = {}
    for attempt in range(_MOST_ROUNDS):
        if not (
            lacking := _lacking(outcome, {pod: pool for pod, pool in chosen.items() if pod not in found})
        ):
            break
        for pool, nodes in lacking.items():
            sizes[pool] += max(nodes, sizes[pool] // 25, 2 ** max(attempt - _CAREFUL_ROUNDS, 0))
        outcome = fit([resized(pool, sizes[pool.pool]) for pool in pools])
        still = _lacking(outcome, chosen)
        found = {
            pod: (pool, sizes[pool])
            for pod, pool in chosen.items()
            if pool not in still and pod in outcome.fits
        }
    return found


def _fits_a_new_node(pod: Pod, outcome: Outcome) -> bool:
    snapshot = outcome.layout.snapshot
    return any(Node(group, 0, snapshot.vacant[group]).has_room(pod) for group in outcome.eligible[pod])


def _lacking(outcome: Outcome, chosen: Mapping[Pod, str]) -> dict[str, int]:
    """For each chosen pool that still has pods over, how many more nodes it needs at the least."""
    pools = set(chosen.values())
    lacking: dict[str, int] = {}
    for pod in outcome.undecided:
        lacking |= {group.pool: 1 for group in outcome.eligible[pod] if group.pool in pools}
    for shortfall in outcome.shortfalls:
        if (pool := pool_to_grow(shortfall)) in pools and pool:
            lacking[pool] = max(lacking.get(pool, 1), _nodes_short(shortfall))
    return lacking


def _nodes_short(shortfall: Shortfall) -> int:
    each = 1
    if resource := shortfall.resource:
        each = max(group.allocatable.get(resource, 0) for group in shortfall.groups) // (shortfall.size or 1)
    return math.ceil((shortfall.wanted - shortfall.available) / each) if each else 1


def resized(pool: NodeGroup, size: int) -> NodeGroup:
    """A pool that scales keeps its minimum."""
    return replace(pool, present=size if pool.present == pool.most else pool.present, most=size)
