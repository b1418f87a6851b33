"""Why pods that can each run somewhere do not fit together, and how much more room they need."""

import math
from collections.abc import Iterator, Mapping

from ...kube.quantity import UNIT, show
from ...placement.bounds import Shortfall
from ...placement.pods import Pod
from ...placement.proof import Verdict
from ...spec.findings import Finding, error, listed, warning
from ..model.context import PlanContext
from ..model.pods import PlannedPod


def capacity_findings(
    context: PlanContext, verdict: Verdict, owners: Mapping[Pod, PlannedPod]
) -> Iterator[Finding]:
    for shortfall in verdict.shortfalls:
        blamed = owners[shortfall.pods[0]]
        yield blamed.source.at(
            error("no-capacity", blamed.subject, _shortage(shortfall), _more_room(context, shortfall))
        )
    for pod in verdict.undecided:
        message = f"no packing was found that holds {pod.name}, though nothing rules one out"
        yield owners[pod].source.at(
            warning(
                "tight-capacity",
                owners[pod].subject,
                message,
                "add a node: the scheduler is unlikely to find one either",
            )
        )


def _shortage(shortfall: Shortfall) -> str:
    pods, groups, resource, wanted, available, size = shortfall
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


def _more_room(context: PlanContext, shortfall: Shortfall) -> str:
    largest = max(
        shortfall.groups, key=lambda group: (group.allocatable.get(shortfall.resource or "", 0), group.pool)
    )
    pool, nodes = context.pools[largest.pool], sum(group.most for group in shortfall.groups)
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
