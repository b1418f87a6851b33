"""Do all the pods fit together? Long-running pods at once, and each Job beside them."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..kube.quantity import UNIT, show
from ..placement.bounds import Shortfall, refute
from ..placement.filters import Fleet
from ..placement.nodes import NodeGroup
from ..placement.packing import Layout, Packing, pack
from ..placement.pods import Lifetime, Pod
from ..spec.findings import Finding, error, listed, warning
from .demands import Demand
from .site import Site

NOW, AFTER_SCALING = "now", "after scaling up"
_MOST_ROUNDS = 10


@dataclass
class Capacity:
    """`fits` has no entry for a pod that was not shown to fit. The rest is by pool, for long-running pods."""

    fits: dict[Pod, str] = field(default_factory=dict)
    nodes_needed: Counter[str] = field(default_factory=Counter)
    """Those present, and those that must be added."""
    nodes_used: Counter[str] = field(default_factory=Counter)
    requested: dict[str, Counter[str]] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)


def capacity_of(site: Site, fleet: Fleet, reach: Mapping[Demand, Sequence[NodeGroup]]) -> Capacity:
    owners = {demand.pod: demand for demand in reach}
    services = {
        d.pod: groups for d, groups in reach.items() if d.pod.lifetime is Lifetime.SERVICE and d.pod.replicas
    }
    batches: dict[tuple[str, str], dict[Pod, Sequence[NodeGroup]]] = {}
    # A smoke test runs before its pool's workloads, so an empty node is all that it needs.
    for demand, groups in reach.items():
        if demand.pod.lifetime is Lifetime.JOB and demand.bundle.component != "PoolReadiness":
            batches.setdefault((demand.subject, demand.batch), {})[demand.pod] = groups

    capacity = Capacity()
    capacity.fits = {
        demand.pod: NOW if any(g.present for g in groups) else AFTER_SCALING
        for demand, groups in reach.items()
    }
    base = pack(services, fleet.free)
    # One shortage can hide another, so the pods at fault are set aside and the rest tried again.
    for _ in range(_MOST_ROUNDS):
        capacity.findings += _findings(site, base, owners)
        if not base.shortfalls:
            break
        for blamed in [_by_blame(shortfall, owners)[0] for shortfall in base.shortfalls]:
            services.pop(blamed, None)
            capacity.fits.pop(blamed, None)
        base = pack(services, fleet.free)
    _note(capacity, base, services)
    _tally(capacity, fleet, base.layout)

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
        capacity.findings += _findings(site, packing, owners, next(iter(jobs)))
        _note(capacity, packing, jobs)
    return capacity


def _note(capacity: Capacity, packing: Packing, pods: Mapping[Pod, object]) -> None:
    for run in packing.layout:
        if run.added:
            capacity.fits |= {pod: AFTER_SCALING for pod in run.pods if pod in pods}
    for pod in (*packing.undecided, *(pod for shortfall in packing.shortfalls for pod in shortfall.pods)):
        if pod in pods:
            capacity.fits.pop(pod, None)


def _tally(capacity: Capacity, fleet: Fleet, layout: Layout) -> None:
    capacity.requested = {group.pool: Counter() for group in fleet.groups}
    for run in layout:
        capacity.nodes_used[run.group.pool] += run.nodes * bool(run.pods)
        if run.pods or not run.added:
            capacity.nodes_needed[run.group.pool] += run.nodes
            taken = {
                name: (amount - run.free[name]) * run.nodes for name, amount in run.group.allocatable.items()
            }
            capacity.requested[run.group.pool].update(taken)


def _by_blame(shortfall: Shortfall, owners: Mapping[Pod, Demand], job: Pod | None = None) -> list[Pod]:
    """The Job being tried, then the user's largest workloads, then add-ons."""

    def innocence(pod: Pod) -> tuple[bool, bool, int]:
        wanted = pod.requests.get(shortfall.resource or "cpu", 0) * pod.replicas
        return pod is not job, owners[pod].subject.startswith("addons."), -wanted

    return sorted(shortfall.pods, key=innocence)


def _findings(
    site: Site, packing: Packing, owners: Mapping[Pod, Demand], job: Pod | None = None
) -> Iterator[Finding]:
    for shortfall in packing.shortfalls:
        pods = _by_blame(shortfall, owners, job)
        blamed = owners[pods[0]]
        yield blamed.source.at(
            error("no-capacity", blamed.subject, _shortage(shortfall, pods), _more_room(site, shortfall))
        )
    for pod in [job] if job and packing.undecided else packing.undecided:
        message = f"no packing was found that holds {pod.name}, though nothing rules one out"
        yield owners[pod].source.at(
            warning(
                "tight-capacity",
                owners[pod].subject,
                message,
                "add a node: the scheduler is unlikely to find one either",
            )
        )


def _shortage(shortfall: Shortfall, pods: Sequence[Pod]) -> str:
    _, groups, resource, wanted, available, size = shortfall
    where = listed(sorted({group.pool for group in groups}))
    if not any(group.most for group in groups):
        count = "no node is there: the pool is empty, or has none in the zone that is selected"
    elif resource and size:
        count = (
            f"{wanted} pods need {show(resource, size)} {resource} or more each, "
            f"and the nodes have room for {available} such pods"
        )
    elif resource:
        count = (
            f"together they need {show(resource, wanted)} {resource}, "
            f"and the nodes have {show(resource, available)} free"
        )
    elif wanted:
        count = (
            f"{wanted} pods need a node each (a host port, anti-affinity or separate), "
            f"and there are {available} nodes"
        )
    else:
        asked = sorted({name for pod in pods for name in pod.requests} - {"pods"})
        count = (
            f"every arrangement was tried, and none has enough {listed(asked, last='or') or 'nodes'} for all"
        )
    return f"there is no room for {listed(pod.name for pod in pods)} on {where}, even at full size\n{count}"


def _more_room(site: Site, shortfall: Shortfall) -> str:
    largest = max(
        shortfall.groups, key=lambda group: (group.allocatable.get(shortfall.resource or "", 0), group.pool)
    )
    pool, nodes = site.pools[largest.pool], sum(group.most for group in shortfall.groups)
    counted = shortfall.resource and not shortfall.size
    each = (
        shortfall.available / nodes
        if nodes and shortfall.available
        else largest.allocatable.get(shortfall.resource or "", UNIT)
        if counted
        else 1
    )
    more = max(1, math.ceil((shortfall.wanted - shortfall.available) / each))
    key = "autoscale.max" if pool.spec.autoscale else "count"
    grow = (
        f"add {more} more to {pool.path}.nodes"
        if pool.spec.nodes
        else f"raise {pool.path}.{key} to {pool.most + more} or more"
    )
    less = f" or less {shortfall.resource}" if shortfall.resource not in (None, "pods") else ""
    return f"{grow}, or ask for fewer replicas{less}" if nodes else grow
