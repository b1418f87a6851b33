"""Why an event does not end well."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from ...kube.names import HOSTNAME
from ..filters import shortages
from ..layout import Move
from ..nodes import NodeGroup
from ..pods import Pod
from ..rules import Apart, Rule, Skew, State, Test
from .steady import Steady

_NEAREST = 20
"""So many of the emptiest nodes are asked what they lack."""


class Hindrance(NamedTuple):
    """What holds `pod` back. `cause` is a clause about it."""

    pod: Pod
    cause: str
    fix: str = ""
    wants_nodes: bool = False
    """More nodes might help."""
    is_inherent: bool = False
    """It holds however much room there is."""


class Prospect(NamedTuple):
    """How an event ends, at the worst."""

    stuck: Sequence[Hindrance] = ()
    waiting: Sequence[Hindrance] = ()
    """Pods that stay Pending only until the event is over."""
    is_sure: bool = True
    """No choice of the scheduler's was found that gets past what is stuck."""
    moves: Sequence[Move] = ()
    """Choices that lead there."""

    @property
    def gravity(self) -> tuple[bool, bool, int]:
        return bool(self.stuck), bool(self.stuck) and self.is_sure, len(self.stuck or self.waiting)


def why_pending(
    steady: Steady, pod: Pod, groups: Sequence[NodeGroup], tests: Mapping[Rule, Test] | None = None
) -> Hindrance:
    """For a pod that no open node of `groups` takes: by its own rules, or by these `tests`."""
    layout, nodes = steady.layout, list(islice(steady.layout.emptiest(groups), _NEAREST))
    if not nodes:
        return Hindrance(pod, "no other node can run it", "let it run on more nodes", wants_nodes=True)
    if not (roomy := next((node for node in layout.emptiest(groups, pod) if node.has_room(pod)), None)):
        lacking = min(([each.resource for each in shortages(pod.requests, n.free)] for n in nodes), key=len)
        return Hindrance(pod, f"no node has enough {' and '.join(lacking)} left", wants_nodes=True)

    tests = tests or {rule: rule.test(pod, layout) for rule in steady.topology.restraining[pod]}
    rule = next(rule for rule, test in tests.items() if not test(roomy))
    if isinstance(rule, Skew) and rule.min_domains == 1 and _counts_closed_nodes(steady, rule):
        cause = f"it has {rule.says}, which still counts the nodes that are out"
        return Hindrance(pod, cause, "set nodeTaintsPolicy: Honor on that spread")
    is_by_node = isinstance(rule, Apart) and rule.holding.key == HOSTNAME
    return Hindrance(
        pod, f"every node with room is ruled out by {rule.says}", rule.fix, wants_nodes=is_by_node
    )


def _counts_closed_nodes(steady: Steady, rule: Skew) -> bool:
    closed = steady.layout.closed
    return any(
        closed(g, State.TAINTED) > closed(g, rule.counted.overlooks) for g in rule.counted.groups or ()
    )
