"""Find room for many pods at once.

Packing is hard, so there are three answers: a layout in hand, a proof that none exists, or neither. Greedy
passes find nearly every layout, `bounds` refutes nearly all the rest, and `solver` settles small cases that
slip between the two.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from .bounds import Reach, Shortfall, overdrawn, refute
from .layout import Layout, Snapshot
from .nodes import NodeGroup
from .pods import Pod
from .rules import Census, Near

_MOST_VARIABLES = 600
_MOST_REPLICAS_SOLVED = 1000


class Packing(NamedTuple):
    """`layout` holds every pod, unless there are `shortfalls` or `undecided` pods."""

    layout: Layout
    shortfalls: Sequence[Shortfall] = ()
    undecided: Sequence[Pod] = ()

    @property
    def fits(self) -> bool:
        return not self.shortfalls and not self.undecided


def independent(snapshot: Snapshot, reach: Reach) -> list[Reach]:
    """Sets of pods that share no nodes and no rules with the others."""

    def ties(pod: Pod) -> Iterator[Hashable]:
        yield from reach[pod]
        yield from _censuses(snapshot, pod)
        # A node that is added for one pod is a domain for another.
        yield from (
            g for census in _censuses(snapshot, pod) for g in census.groups or () if g.present < g.most
        )

    return [{pod: reach[pod] for pod in pods} for pods in _connected(reach, ties)]


def pack(snapshot: Snapshot, reach: Reach, *, thorough: bool = True) -> Packing:
    """Place every pod on a group that it reaches, adding nodes only if it must."""
    if overdrawn(snapshot, reach):
        return Packing(Layout(snapshot), refute(snapshot, reach, reach))
    layout, order = Layout(snapshot), in_order(snapshot, reach)
    if not (stuck := _greedily(layout, reach, order)):
        has_grown = any(move.pod is None for move in layout.moves)
        if has_grown and thorough and not refute(snapshot, reach, reach, grow=False):
            tight = _solved(snapshot, reach, grow=False)
            layout = tight if isinstance(tight, Layout) else layout
        return Packing(layout)
    if (shortfalls := refute(snapshot, reach, stuck)) or not thorough:
        return Packing(layout, shortfalls, () if shortfalls else stuck)

    again = Layout(snapshot)
    if not _greedily(again, reach, list(dict.fromkeys([*stuck, *order])), spreading=True):
        return Packing(again)
    for part in _widening(snapshot, reach, stuck[0]):
        found = _solved(snapshot, part, grow=True)
        if found is False:
            return Packing(layout, [_exhausted(snapshot, part)])
        if isinstance(found, Layout) and len(part) == len(reach):
            return Packing(found)
    return Packing(layout, (), stuck)


def in_order(snapshot: Snapshot, reach: Reach) -> list[Pod]:
    """The least free go first, and then the largest. Those heavy on CPU and on memory take turns."""

    def shares(pod: Pod) -> dict[str, float]:
        room = snapshot.fleet.free[reach[pod][0]]
        return {"cpu": 0, "memory": 0} | {name: wanted / room[name] for name, wanted in pod.requests.items()}

    sizes = {pod: shares(pod) for pod in reach}
    tiers: dict[tuple[int, bool], tuple[list[Pod], list[Pod]]] = defaultdict(lambda: ([], []))
    for pod in sorted(reach, key=lambda pod: max(sizes[pod].values()), reverse=True):
        tier = tiers[len(reach[pod]), pod not in snapshot.topology.restraining]
        tier[sizes[pod]["cpu"] > sizes[pod]["memory"]].append(pod)

    order, lean = [], 0.0
    for _, (on_memory, on_cpu) in sorted(tiers.items()):
        on_memory.reverse()
        on_cpu.reverse()
        while on_memory or on_cpu:
            pod = (on_memory if (lean > 0 and on_memory) or not on_cpu else on_cpu).pop()
            lean += (sizes[pod]["cpu"] - sizes[pod]["memory"]) * pod.replicas
            order.append(pod)
    return order


def _greedily(layout: Layout, reach: Reach, order: Sequence[Pod], *, spreading: bool = False) -> list[Pod]:
    """Returns the pods that have replicas left over."""
    restraining = layout.snapshot.topology.restraining
    # Pods that must be near each other go first, while there is still room around them.
    near = [rule for rule in layout.snapshot.topology.rules if isinstance(rule, Near)]
    drawn: dict[Pod, list[Hashable]] = defaultdict(list)
    for rule in near:
        for pod in rule.pods:
            drawn[pod].append(rule)
    for party in _connected([pod for pod in order if pod in drawn], drawn.__getitem__):
        _together(layout, reach, party)

    def place(pod: Pod) -> bool:
        return (layout.spread if spreading and pod in restraining else layout.fill)(pod, reach[pod])

    return until_settled(layout, order, place)


def until_settled(layout: Layout, pods: Sequence[Pod], place: Callable[[Pod], bool]) -> list[Pod]:
    """Like the scheduler, it tries again the pods that a rule held back, while anything changes."""
    stuck = [pod for pod in pods if not place(pod)]
    moves = None
    while moves != len(layout.moves):
        moves = len(layout.moves)
        stuck = [pod for pod in stuck if pod not in layout.snapshot.topology.restraining or not place(pod)]
    return stuck


def _together(layout: Layout, reach: Reach, party: Sequence[Pod]) -> None:
    """The first pod to be bound chooses the domain for all, so each group is tried as its start."""
    start = len(layout.moves)
    for group in dict.fromkeys(group for pod in party for group in reach[pod]):
        if any(group in reach[pod] and layout.spread(pod, [group], most=1) for pod in party):
            if not until_settled(layout, party, lambda pod: layout.spread(pod, reach[pod])):
                return
            layout.undo(start)


def _widening(snapshot: Snapshot, reach: Reach, stuck: Pod) -> Iterator[Reach]:
    """The fewer pods are shown not to fit, the plainer the cause."""
    parties = _connected(reach, partial(_censuses, snapshot))
    own = next(party for party in parties if stuck in party)
    scope = {group for pod in own for group in reach[pod]}
    confined = [pod for party in parties if all(scope.issuperset(reach[p]) for p in party) for pod in party]
    sets = {len(pods): pods for pods in (own, confined, list(reach))}
    return ({pod: reach[pod] for pod in pods} for pods in sets.values())


def _solved(snapshot: Snapshot, reach: Reach, *, grow: bool) -> Layout | bool | None:
    """As `solve`, which is imported only for a case that is small enough."""
    # With a node more than there are replicas, one stays empty and stands for all the others.
    needed: Counter[NodeGroup] = Counter()
    for pod, groups in reach.items():
        needed.update(dict.fromkeys(groups, pod.replicas))
    counted = {g for pod in reach for census in _censuses(snapshot, pod) for g in census.groups or ()}
    sizes = {
        group: min(group.most if grow else group.present, len(group.names) + needed[group] + 1)
        for group in snapshot.fleet.groups
        if group in needed or group in counted
    }
    variables = sum(sizes[group] for groups in reach.values() for group in groups)
    if variables > _MOST_VARIABLES or sum(pod.replicas for pod in reach) > _MOST_REPLICAS_SOLVED:
        return None
    from .solver import solve

    return solve(
        snapshot, reach, [snapshot.node(g, index) for g, size in sizes.items() for index in range(size)]
    )


def _exhausted(snapshot: Snapshot, reach: Reach) -> Shortfall:
    rules = tuple(dict.fromkeys(rule for pod in reach for rule in snapshot.topology.restraining.get(pod, ())))
    scope = frozenset(chain.from_iterable(reach.values()))
    return Shortfall(tuple(reach), scope, rules=rules, doubt=max((rule.doubt for rule in rules), default=""))


def _censuses(snapshot: Snapshot, pod: Pod) -> list[Census]:
    """Those that count it, and those that it must mind."""
    minded = (census for rule in snapshot.topology.restraining.get(pod, ()) for census in rule.censuses)
    return [*snapshot.topology.counting.get(pod, ()), *minded]


def _connected(pods: Iterable[Pod], ties: Callable[[Pod], Iterable[Hashable]]) -> list[list[Pod]]:
    """Pods that have a tie in common, directly or through others."""
    parents: dict[Hashable, Hashable] = {}

    def root(item: Hashable) -> Hashable:
        while (parent := parents.setdefault(item, item)) is not item:
            parents[item] = item = parents[parent]
        return item

    pods = list(pods)
    for pod in pods:
        for tie in ties(pod):
            parents[root(pod)] = root(tie)
    parties = defaultdict(list)
    for pod in pods:
        parties[root(pod)].append(pod)
    return list(parties.values())
