"""Find room for many pods at once.

Bin packing is hard, so there are three answers: a layout in hand, a proof that none exists,
or neither. A greedy pass finds nearly every layout, `bounds` refutes nearly all the rest, and
an exhaustive search with a budget settles small cases that slip between the two.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from .bounds import Shortfall, refute
from .nodes import NodeGroup
from .pods import Pod

Reach = Mapping[Pod, Sequence[NodeGroup]]
Free = Mapping[NodeGroup, Mapping[str, int]]

_SEARCH_PODS = 150
_SEARCH_STEPS = 20_000
_RECENT = 8


class Run(NamedTuple):
    """`nodes` nodes that each hold the same `pods`. They exist only after scaling up if `added`."""

    group: NodeGroup
    nodes: int
    added: bool
    free: Mapping[str, int]
    pods: Mapping[Pod, int]

    def room_for(self, pod: Pod) -> int:
        """How many more replicas each of these nodes can take."""
        room = min([self.free[resource] // wanted for resource, wanted in pod.requests.items()])
        if not room or any(_may_clash(pod, other) and pod.clashes_with(other) for other in self.pods):
            return 0
        return 1 if _may_clash(pod, pod) and pod.clashes_with(pod) else room

    def taking(self, pod: Pod, each: int, nodes: int) -> "Run":
        free = {resource: left - each * pod.requests.get(resource, 0) for resource, left in self.free.items()}
        return Run(self.group, nodes, self.added, free, {**self.pods, pod: self.pods.get(pod, 0) + each})


def _may_clash(pod: Pod, other: Pod) -> bool:
    return bool(pod.ports or pod.anti_affinity or other.anti_affinity)


class Layout:
    """Which pods sit on which nodes. Equal nodes are kept as one run, so size costs nothing."""

    def __init__(self, runs: Iterable[Run]) -> None:
        self._runs: dict[tuple[NodeGroup, bool], list[Run]] = {}
        for run in runs:
            self._runs.setdefault((run.group, run.added), []).append(run)

    @classmethod
    def empty(cls, free: Free, *, grow: bool) -> "Layout":
        return cls(
            Run(group, nodes, added, left, {})
            for group, left in free.items()
            for added, nodes in ((False, group.present), (True, group.most - group.present if grow else 0))
            if nodes
        )

    def __iter__(self) -> Iterator[Run]:
        return chain.from_iterable(self._runs.values())

    def within(self, groups: Iterable[NodeGroup]) -> "Layout":
        """A copy of the part that lies on `groups`."""
        layout = Layout(())
        keys = ((group, added) for group in groups for added in (False, True))
        layout._runs = {key: list(self._runs[key]) for key in keys if key in self._runs}
        return layout

    def place(self, pod: Pod, groups: Sequence[NodeGroup]) -> bool:
        """Add every replica, on present nodes before added ones. False if some are left over."""
        left = pod.replicas
        for added in (False, True):
            # Older runs are mostly full, so they are searched only when the recent ones are too.
            for window in (_RECENT, None):
                for group in groups:
                    left = _fill(self._runs.get((group, added), []), pod, left, window)
                    if not left:
                        return True
        return False

    def grows_for(self, pod: Pod) -> bool:
        return any(pod in run.pods for (_, added), runs in self._runs.items() if added for run in runs)


def _fill(runs: list[Run], pod: Pod, left: int, window: int | None) -> int:
    index = max(0, len(runs) - window) if window else 0
    while left and index < len(runs):
        run = runs[index]
        if each := min(run.room_for(pod), left):
            nodes = min(run.nodes, left // each)
            rest = [run._replace(nodes=run.nodes - nodes)] if nodes < run.nodes else []
            runs[index : index + 1] = [run.taking(pod, each, nodes), *rest]
            left -= each * nodes
        index += 1
    return left


@dataclass(frozen=True)
class Packing:
    """`layout` holds every pod, unless there are `shortfalls` or `undecided` pods."""

    layout: Layout
    shortfalls: Sequence[Shortfall] = ()
    undecided: Sequence[Pod] = ()

    @property
    def fits(self) -> bool:
        return not self.shortfalls and not self.undecided


def pack(reach: Reach, free: Free) -> Packing:
    """Place every pod on a group that it reaches, adding nodes only if it must."""
    packing = _pack(reach, free)
    if packing.fits and any(run.added and run.pods for run in packing.layout):
        tight = _search(reach, Layout.empty(free, grow=False))
        return Packing(tight) if isinstance(tight, Layout) else packing
    return packing


def _pack(reach: Reach, free: Free) -> Packing:
    def size(pod: Pod) -> float:
        room = free[reach[pod][0]]
        return max(wanted / room[resource] for resource, wanted in pod.requests.items())

    by_size = sorted(reach, key=size, reverse=True)
    attempts = []
    for order in (sorted(by_size, key=lambda pod: len(reach[pod])), by_size):
        layout = Layout.empty(free, grow=True)
        stuck = [pod for pod in order if not layout.place(pod, reach[pod])]
        if not stuck:
            return Packing(layout)
        attempts.append((layout, stuck))
    layout, stuck = attempts[0]

    shortfalls: list[Shortfall] = []
    scopes = {frozenset(reach[pod]) for pod in stuck} | {frozenset(free)}
    for scope in sorted(scopes, key=lambda scope: (len(scope), sorted(group.pool for group in scope))):
        if any(shortfall.groups <= scope for shortfall in shortfalls):
            continue
        confined = {pod: reach[pod] for pod in by_size if scope.issuperset(reach[pod])}
        if shortfall := refute(confined, scope, free):
            shortfalls.append(shortfall)
            continue
        found = _search(confined, Layout.empty({g: free[g] for g in free if g in scope}, grow=True))
        if found is False:
            shortfalls.append(Shortfall(tuple(confined), scope))
        elif isinstance(found, Layout) and len(scope) == len(free):
            return Packing(found)
    return Packing(layout, shortfalls, () if shortfalls else stuck)


class _OutOfSteps(Exception):
    pass


def _search(reach: Reach, empty: Layout) -> Layout | bool | None:
    """Try every arrangement: a layout, False if there is none, or None if there are too many."""
    if sum(pod.replicas for pod in reach) > _SEARCH_PODS:
        return None
    # Pods that ask for little would multiply the arrangements without deciding anything: they go last.
    weight = {
        pod: (-len(pod.requests), -pod.requests.get("memory", 0), -pod.requests.get("cpu", 0))
        for pod in reach
    }
    queue = [pod for pod in sorted(reach, key=weight.__getitem__) for _ in range(pod.replicas)]
    picky = {pod for pod in reach if any(_may_clash(pod, o) and pod.clashes_with(o) for o in reach)}
    dead_ends: set[object] = set()

    def look(run: Run) -> object:
        return run.group, tuple(run.free.values()), frozenset(picky.intersection(run.pods))

    def descend(depth: int, runs: list[Run]) -> list[Run] | None:
        if depth == len(queue):
            return runs
        census: Counter[object] = Counter()
        for run in runs:
            census[look(run)] += run.nodes
        state = depth, frozenset(census.items())
        if state in dead_ends:
            return None
        if len(dead_ends) * len(runs) > _SEARCH_STEPS:
            raise _OutOfSteps
        pod = queue[depth]
        for index, run in sorted(enumerate(runs), key=lambda entry: entry[1].added):
            if run.group in reach[pod] and run.room_for(pod):
                rest = [run._replace(nodes=run.nodes - 1)] if run.nodes > 1 else []
                if found := descend(
                    depth + 1, [*runs[:index], run.taking(pod, 1, 1), *rest, *runs[index + 1 :]]
                ):
                    return found
        dead_ends.add(state)
        return None

    try:
        runs = descend(0, list(empty))
    except _OutOfSteps:
        return None
    return False if runs is None else Layout(runs)
