"""Do the pods fit nodes whose zones are settled? Long-running pods at once, and each Job beside them."""

from collections.abc import Iterator, Sequence

from .bounds import Shortfall
from .filters import Fleet
from .jobs import batches_of, fit_jobs
from .layout import Layout, Snapshot
from .nodes import NodeGroup, keys_asked
from .outcome import AFTER_SCALING, NOW, Outcome
from .packing import independent, pack
from .pods import Lifetime, Pod
from .topology import Topology

_MOST_ROUNDS = 10


def outcome_of(
    groups: Sequence[NodeGroup],
    pods: Sequence[Pod],
    residents: Sequence[Pod],
    *,
    likely: bool,
    surveyed: bool,
) -> Outcome:
    """Figures that are not certain count only if `likely`."""
    if not likely:
        pods, residents = ([pod for pod in some if not pod.estimated] for some in (pods, residents))
    fleet = Fleet(groups, pods)
    topology = Topology(fleet, {pod: fleet.reach(pod) for pod in pods}, residents, surveyed=surveyed)
    snapshot = Snapshot(fleet, topology, residents, likely=likely)
    outcome = Outcome(Layout(snapshot), topology.reach)
    outcome.undecided += _keep_off_odd_nodes(topology, groups)

    reach = {pod: groups for pod, groups in topology.reach.items() if groups}
    outcome.fits = {
        pod: NOW if any(g.present for g in groups) else AFTER_SCALING for pod, groups in reach.items()
    }
    _crowded_daemons(outcome)
    wanted = {pod: groups for pod, groups in reach.items() if pod.replicas and not pod.alone}
    for part in independent(snapshot, {p: g for p, g in wanted.items() if p.lifetime is Lifetime.SERVICE}):
        _services(outcome, dict(part))

    fit_jobs(outcome, reach, batches_of(wanted))
    return outcome


def _keep_off_odd_nodes(topology: Topology, groups: Sequence[NodeGroup]) -> Iterator[Pod]:
    """Narrows the reach of pods whose zone matters, and yields those that then have nowhere to go."""
    keys = {key for group in groups if group.is_odd for key in group.zone_keys}
    if not keys:
        return
    for pod, reached in topology.reach.items():
        if keys & (keys_asked([pod]) | {census.key for census in topology.counting.get(pod, ())}):
            topology.reach[pod] = [group for group in reached if not group.is_odd]
            if reached and not topology.reach[pod]:
                yield pod


def _crowded_daemons(outcome: Outcome) -> None:
    """A DaemonSet has no other node to go to, where residents leave it no room."""
    snapshot = outcome.layout.snapshot
    for group, daemons in snapshot.fleet.daemons.items():
        if not daemons:
            continue
        for index in snapshot.residents[group]:
            for resource, free in snapshot.node(group, index).free.items():
                users = tuple(pod for pod in daemons if resource in pod.requests and pod in outcome.fits)
                if free < 0 and users:
                    wanted = sum(pod.requests[resource] for pod in users)
                    shortfall = Shortfall(users, frozenset([group]), resource, wanted, max(wanted + free, 0))
                    outcome.shortfalls.append(_by_blame(shortfall))
                    del outcome.fits[outcome.shortfalls[-1].pods[0]]


def _services(outcome: Outcome, reach: dict[Pod, Sequence[NodeGroup]]) -> None:
    """One shortage can hide another, so the pods at fault are set aside and the rest tried again."""
    snapshot, pods = outcome.layout.snapshot, list(reach)
    found: dict[object, Shortfall] = {}
    for _ in range(_MOST_ROUNDS):
        packing = pack(snapshot, reach, thorough=not any(s.resource for s in found.values()))
        if not packing.shortfalls:
            break
        for shortfall in map(_by_blame, packing.shortfalls):
            found.setdefault((shortfall.groups, shortfall.resource, shortfall.rules), shortfall)
            for pod in _culprits(shortfall):
                reach.pop(pod, None)
    outcome.shortfalls += found.values()
    outcome.undecided += () if found else packing.undecided
    outcome.layout.absorb(packing.layout)
    outcome.note(packing.layout.moves, pods, packing.layout.placed)


def _culprits(shortfall: Shortfall) -> Iterator[Pod]:
    """Those most to blame, as many as it takes to cover what is lacking."""
    lacking = shortfall.wanted - shortfall.available
    for pod in shortfall.pods:
        yield pod
        is_amount = shortfall.resource and not shortfall.size
        lacking -= pod.replicas * (pod.requests[shortfall.resource or ""] if is_amount else 1)
        if lacking <= 0:
            return


def _by_blame(shortfall: Shortfall) -> Shortfall:
    """The largest first, and the essential ones last."""

    def innocence(pod: Pod) -> tuple[bool, bool, bool, int]:
        is_free = not any(pod in rule.holders for rule in shortfall.rules)
        return (
            pod.estimated,
            pod.essential,
            is_free,
            -pod.requests.get(shortfall.resource or "cpu", 0) * pod.replicas,
        )

    return shortfall._replace(pods=tuple(sorted(shortfall.pods, key=innocence)))
