"""Would a rollout to pods of the same shape finish?

An old pod's place always suits its successor. So a rollout that may stop a pod first never lacks room,
and one that may not lacks it at its first surge pod or never. Only a disk, or a rule that counts the new pods
alone, can stall it otherwise. Source: kubernetes/kubernetes, `pkg/controller/deployment/` and `daemon/`.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from ...kube.objects import dig
from ..filters import shortages
from ..layout import Layout
from ..pods import Pod, Tie
from ..rules import Node, Rule, Test
from .budgets import share
from .hindrances import Hindrance, Prospect, why_pending
from .steady import Replica, Steady

_STOP_FIRST = "set strategy.rollingUpdate.maxUnavailable: 1"
_RECREATE = "set strategy to {type: Recreate}, with no rollingUpdate"


def is_rolled(pod: Pod) -> bool:
    """Whether its controller replaces all its pods by itself when their template changes."""
    is_by_hand = pod.strategy.get("type") == "OnDelete" or dig(pod.strategy, "rollingUpdate", "partition")
    return pod.kind in ("DaemonSet", "Deployment", "StatefulSet") and pod.replicas > 0 and not is_by_hand


def rollout(steady: Steady, pod: Pod) -> Prospect:
    """A StatefulSet always stops a pod before it makes its successor."""
    if pod.kind == "DaemonSet":
        return _daemon_set(steady, pod)
    if pod.kind != "Deployment" or pod not in steady.of:
        return Prospect()
    unavailable = _unavailable(pod)
    if unavailable >= pod.replicas:
        return Prospect()
    fix = _RECREATE if pod.shared_claims or unavailable else _STOP_FIRST
    if not unavailable and (hindrance := _never_made(steady, pod)):
        return Prospect([hindrance._replace(fix=fix)])
    with steady.restored() as start:
        prospect = _deployment(steady, pod, unavailable)
        stuck = [each._replace(fix=", or ".join(filter(None, (fix, each.fix)))) for each in prospect.stuck]
        return prospect._replace(stuck=stuck, moves=steady.layout.moves[start:])


def _unavailable(pod: Pod) -> int:
    if pod.strategy.get("type") == "Recreate":
        return pod.replicas
    surge, unavailable = (
        share(dig(pod.strategy, "rollingUpdate", key, default="25%"), pod.replicas, up=up)
        for key, up in (("maxSurge", True), ("maxUnavailable", False))
    )
    return unavailable if surge or unavailable else 1


def _never_made(steady: Steady, pod: Pod) -> Hindrance | None:
    if (room := steady.headroom.get(pod)) and not room.replicas:
        return Hindrance(pod, f"the quota {room.quota} has no {room.key} left for it")
    if claim := next((claim for claim in pod.shared_claims if claim.one_pod), None):
        return Hindrance(pod, f"the old pod holds the ReadWriteOncePod claim {claim.name}")
    return None


def _deployment(steady: Steady, pod: Pod, unavailable: int) -> Prospect:
    layout, old = steady.layout, list(steady.of[pod])
    first, groups = old[0], steady.reach(old[0])
    # The scheduler does not mind where a disk is attached, and the old pod's volume is the new one's.
    rules = [rule for rule in steady.topology.restraining.get(pod, ()) if not rule.is_of_volumes]
    new = Layout(layout.snapshot)

    def tests() -> dict[Rule, Test]:
        return {rule: rule.test(pod, new if rule.is_by_revision else layout) for rule in rules}

    def test(_: Pod) -> Test:
        filters = tests().values()
        return lambda node: node.has_room(pod) and all(passes(node) for passes in filters)

    by_revision = [rule for rule in rules if rule.is_by_revision]
    for made in range(pod.replicas if by_revision else 1):
        while old and len(old) + made > pod.replicas - unavailable:
            layout.unbind(old.pop(_next_to_go(old, by_revision, new)).move)
        nodes = filter(test(pod), layout.emptiest(groups, pod))
        home = first.move.node if (pod.shared_claims and old) or Tie.NODE in pod.ties else None
        may_stay = bool(home and test(pod)(home))
        if node := next((node for node in nodes if node is not home), home if may_stay else None):
            layout.bind(pod, node)
        elif not layout.grow(pod, groups, test):
            return Prospect([why_pending(steady, pod, groups, tests())], is_sure=not made)
        host = layout.moves[-1].node
        if home and host is not home:
            claim = f"the ReadWriteOnce claim {pod.shared_claims[0].name}"
            cause = f"on another node it cannot attach {claim}, which an old pod holds"
            return Prospect([Hindrance(pod, cause)], is_sure=not may_stay)
        new.bind(pod, Node(host.group, host.index, defaultdict(int)))
    return Prospect()


def _next_to_go(old: Sequence[Replica], rules: Sequence[Rule], new: Layout) -> int:
    """The controller may pick any old pod. At the worst, it frees a place where none is needed."""
    crowds = Counter[int]()
    for census in (census for rule in rules for census in rule.censuses):
        counts = new.counts(census)
        crowds.update(
            {index: counts.get(census.domain_of(each.move.node), 0) for index, each in enumerate(old)}
        )
    return max(range(len(old)), key=crowds.__getitem__)


def _daemon_set(steady: Steady, pod: Pod) -> Prospect:
    surge = dig(pod.strategy, "rollingUpdate", "maxSurge", default=0)
    nodes = [node for group in steady.topology.reach[pod] for node in steady.layout.nodes(group)]
    if not nodes or not share(surge, len(nodes), up=True):
        return Prospect()
    hindrance = _never_made(steady, pod)
    if pod.clashes_with(pod):
        hindrance = Hindrance(pod, "the old pod on its node holds its host port, or repels it")
    if not hindrance:
        for node in nodes:
            if lack := next(shortages(pod.requests, node.free), None):
                cause = f"a node of {node.group.pool} has no {lack.resource} left for a second"
                hindrance = Hindrance(pod, cause)
    fix = "set updateStrategy.rollingUpdate to maxSurge: 0 and maxUnavailable: 1"
    return Prospect([hindrance._replace(fix=fix)] if hindrance else [])
