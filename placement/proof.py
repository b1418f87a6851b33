"""Where can each pod run, and do they all fit together? Long-running pods at once, and each Job beside
them.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..kube.objects import Json
from .admission import Admission
from .bounds import Shortfall, refute
from .filters import Fleet
from .nodes import NodeGroup, told_apart
from .packing import Layout, Packing, pack
from .pods import Lifetime, Pod

NOW, AFTER_SCALING = "now", "after scaling up"
_MOST_ROUNDS = 10


@dataclass
class Verdict:
    pods: list[Pod]
    """Those that were asked about, in their order, as admission leaves them. They key the rest."""
    fleet: Fleet
    eligible: dict[Pod, list[NodeGroup]]
    fits: dict[Pod, str] = field(default_factory=dict)
    """It has no entry for a pod that was not shown to fit."""
    shortfalls: list[Shortfall] = field(default_factory=list)
    """In each, the pod most to blame comes first."""
    undecided: list[Pod] = field(default_factory=list)
    nodes_needed: Counter[str] = field(default_factory=Counter)
    """By pool, those present and those that must be added, for long-running pods."""
    nodes_used: Counter[str] = field(default_factory=Counter)
    requested: dict[str, Counter[str]] = field(default_factory=dict)


def prove(
    nodes: Sequence[NodeGroup],
    pods: Sequence[Pod],
    residents: Sequence[Pod] = (),
    objects: Iterable[Json] = (),
    *,
    tolerate_devices: bool = False,
) -> Verdict:
    """`residents` are bound to their nodes already. `objects` are the others in the cluster, which pods may
    name.

    Pods that could go anywhere are packed on the first of `nodes` first.
    """
    admitted = list(map(Admission(objects, tolerate_devices).admit, pods))
    fleet = Fleet(told_apart(nodes, [*admitted, *residents]), admitted)
    verdict = Verdict(admitted, fleet, {pod: fleet.reach(pod) for pod in admitted})
    reach = {pod: groups for pod, groups in verdict.eligible.items() if groups}
    verdict.fits = {
        pod: NOW if any(g.present for g in groups) else AFTER_SCALING for pod, groups in reach.items()
    }

    services = {replace(pod, essential=True): groups for pod in residents if (groups := fleet.reach(pod))}
    services |= {
        pod: groups for pod, groups in reach.items() if pod.lifetime is Lifetime.SERVICE and pod.replicas
    }
    base = pack(services, fleet.free)
    # One shortage can hide another, so the pods at fault are set aside and the rest tried again.
    for _ in range(_MOST_ROUNDS):
        _report(verdict, base)
        if not base.shortfalls:
            break
        for blamed in [_by_blame(shortfall).pods[0] for shortfall in base.shortfalls]:
            services.pop(blamed, None)
            verdict.fits.pop(blamed, None)
        base = pack(services, fleet.free)
    _note(verdict, base, services)
    _tally(verdict, fleet, base.layout)

    batches: dict[object, dict[Pod, list[NodeGroup]]] = {}
    for pod, groups in reach.items():
        if pod.lifetime is Lifetime.JOB and not pod.alone:
            batches.setdefault(pod.batch or pod, {})[pod] = groups
    for jobs in batches.values():
        scope = frozenset(group for groups in jobs.values() for group in groups)
        beside = base.layout.within(scope)
        if all(beside.place(pod, groups) for pod, groups in jobs.items() if pod.replicas):
            packing = Packing(beside)
        elif shortfall := refute(
            [*jobs, *(pod for pod, groups in services.items() if scope.issuperset(groups))],
            scope,
            fleet.free,
        ):
            packing = Packing(beside, [shortfall])
        elif base.fits:
            packing = pack(
                {**services, **{pod: groups for pod, groups in jobs.items() if pod.replicas}}, fleet.free
            )
        else:
            packing = Packing(beside, undecided=list(jobs))
        _report(verdict, packing, next(iter(jobs)))
        _note(verdict, packing, jobs)
    return verdict


def _note(verdict: Verdict, packing: Packing, pods: Mapping[Pod, object]) -> None:
    for run in packing.layout:
        if run.added:
            verdict.fits |= {pod: AFTER_SCALING for pod in run.pods if pod in pods}
    for pod in (*packing.undecided, *(pod for shortfall in packing.shortfalls for pod in shortfall.pods)):
        if pod in pods:
            verdict.fits.pop(pod, None)


def _tally(verdict: Verdict, fleet: Fleet, layout: Layout) -> None:
    verdict.requested = {group.pool: Counter() for group in fleet.groups}
    for run in layout:
        verdict.nodes_used[run.group.pool] += run.nodes if run.pods else 0
        if run.pods or not run.added:
            verdict.nodes_needed[run.group.pool] += run.nodes
            taken = {
                name: (amount - run.free[name]) * run.nodes for name, amount in run.group.allocatable.items()
            }
            verdict.requested[run.group.pool].update(taken)


def _report(verdict: Verdict, packing: Packing, job: Pod | None = None) -> None:
    verdict.shortfalls += (_by_blame(shortfall, job) for shortfall in packing.shortfalls)
    verdict.undecided += [job] if job and packing.undecided else packing.undecided


def _by_blame(shortfall: Shortfall, job: Pod | None = None) -> Shortfall:
    """The Job being tried, then the largest, and the essential ones last."""

    def innocence(pod: Pod) -> tuple[bool, bool, int]:
        wanted = pod.requests.get(shortfall.resource or "cpu", 0) * pod.replicas
        return pod is not job, pod.essential, -wanted

    return shortfall._replace(pods=tuple(sorted(shortfall.pods, key=innocence)))
