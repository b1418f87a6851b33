"""How much of each pool its pods take."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from .layout import Move
from .nodes import NodeGroup
from .outcome import Outcome


@dataclass
class Usage:
    nodes_needed: int = 0
    """Those present, and those that must be added."""
    nodes_used: int = 0
    requested: Counter[str] = field(default_factory=Counter)


def usage_of(outcome: Outcome) -> dict[str, Usage]:
    layout, groups = outcome.layout, outcome.layout.snapshot.fleet.groups
    usage, used = {group.pool: Usage() for group in groups}, {move.node for move in layout.moves}
    for group in groups:
        own, nodes = usage[group.pool], layout.nodes(group)
        own.nodes_needed += layout.size(group)
        own.nodes_used += sum(node in used for node in nodes)
        own.requested += _overhead(outcome, group, layout.size(group) - len(nodes))
        for resource, amount in group.allocatable.items():
            own.requested[resource] += sum(amount - node.free[resource] for node in nodes)
    return usage


def peaks_of(outcome: Outcome, usage: Mapping[str, Usage]) -> dict[str, Usage]:
    peaks, ranks = dict(usage), {pool: (own.nodes_needed, 0.0) for pool, own in usage.items()}
    for run in outcome.runs:
        by_pool: dict[str, list[Move]] = defaultdict(list)
        for move in run:
            by_pool[move.node.group.pool].append(move)
        for pool, moves in by_pool.items():
            more = sum((Counter(move.pod.requests) for move in moves if move.pod), Counter[str]())
            room = moves[0].node.group.allocatable
            share = max((amount / room[name] for name, amount in more.items() if room.get(name)), default=0)
            added = {
                (m.node.group, m.node.index)
                for m in moves
                if m.node.index >= outcome.layout.size(m.node.group)
            }
            if (rank := (usage[pool].nodes_needed + len(added), share)) > ranks[pool]:
                requested = sum(
                    (_overhead(outcome, group, 1) for group, _ in added), usage[pool].requested + more
                )
                peaks[pool], ranks[pool] = Usage(rank[0], usage[pool].nodes_used, requested), rank
    return peaks


def _overhead(outcome: Outcome, group: NodeGroup, nodes: int) -> Counter[str]:
    """What so many nodes give to DaemonSets and the cloud's own pods."""
    vacant = outcome.layout.snapshot.vacant[group]
    return Counter({name: nodes * (amount - vacant[name]) for name, amount in group.allocatable.items()})
