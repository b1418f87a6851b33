"""Why pods that can each run somewhere do not fit together, and what would make room."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ...kube.names import HOSTNAME
from ...kube.quantity import at_most, show
from ...placement.bounds import Shortfall
from ...placement.pods import Pod
from ...placement.proof import Verdict
from ...placement.rules import EVERYWHERE
from ...spec.findings import Finding, error, listed, warning
from ..model.context import PlanContext
from ..model.pods import PlannedPod
from ..model.pool import ResolvedPool
from .obstacles import in_words


def capacity_findings(
    context: PlanContext, verdict: Verdict, owners: Mapping[Pod, PlannedPod]
) -> Iterator[Finding]:
    def placed(pod: Pod, finding: Finding) -> Finding:
        """The cloud's own pods have no place in the stack."""
        return owners[pod].source.at(replace(finding, path=owners[pod].subject)) if pod in owners else finding

    for shortfall in verdict.outcome.shortfalls:
        blamed = shortfall.pods[0]
        fixes = [*_growth(context, verdict, blamed), *_less(verdict, shortfall)]
        finding = error("no-capacity", "pools", _shortage(shortfall), ", or ".join(fixes))
        yield placed(blamed, replace(finding, severity="warning") if shortfall.doubt else finding)
    for pod in verdict.outcome.undecided:
        message = f"no packing was found that holds {pod.name}, though nothing rules one out"
        fix = next(_growth(context, verdict, pod), "add nodes, or loosen its rules")
        yield placed(pod, warning("tight-capacity", "pools", message, fix))


def _shortage(shortfall: Shortfall) -> str:
    where, names = listed(sorted({g.pool for g in shortfall.groups})), listed(p.name for p in shortfall.pods)
    headline = (
        f"there {'may be' if shortfall.doubt else 'is'} no room for {names} on {where}, even at full size"
    )
    return "\n".join(
        (headline, _count(shortfall), *([f"that is so if {shortfall.doubt}"] if shortfall.doubt else []))
    )


def _count(shortfall: Shortfall) -> str:
    pods, groups, resource, wanted, available, size, rules, _ = shortfall
    said = listed(dict.fromkeys(rule.says for rule in rules), 4)
    if not any(group.most for group in groups):
        return "no node is there: the pool is empty, or has none in the zone that is selected"
    if resource and size:
        each = f"{show(resource, size)} {in_words(resource)}"
        if wanted == sum(pod.replicas for pod in pods):
            return (
                f"{wanted} pods need {each} or more each, and the nodes have room for {available} such pods"
            )
        return f"the nodes have room for {available} pods of {each}, and these take the room of {wanted}"
    if resource:
        return (
            f"together they need {show(resource, wanted)} {in_words(resource)}, "
            f"and the nodes have {show(resource, available)} free"
        )
    if wanted:
        key = rules[0].censuses[0].key
        if key == EVERYWHERE:
            return f"{wanted} pods need {said}, and only one can have it"
        domain = "node" if key == HOSTNAME else f"value of {key}"
        return f"{wanted} pods need a {domain} each, for {said}, and there are {available}"
    asked = listed(
        map(in_words, sorted({name for pod in pods for name in pod.requests} - {"pods"})), last="and"
    )
    kept = f" while keeping to {said}" if said else ""
    return f"every arrangement was tried, and none has enough {asked or 'nodes'} for all{kept}"


def _growth(context: PlanContext, verdict: Verdict, pod: Pod) -> Iterator[str]:
    if pod in verdict.growth:
        name, size = verdict.growth[pod]
        yield growth_fix(context.pools[name], size)


def growth_fix(pool: ResolvedPool, size: int) -> str:
    if pool.spec.nodes:
        return f"add {size - pool.most} more to {pool.path}.nodes"
    return f"raise {pool.path}.{'autoscale.max' if pool.spec.autoscale else 'count'} to {size}"


def _less(verdict: Verdict, shortfall: Shortfall) -> Iterator[str]:
    blamed, resource = shortfall.pods[0], shortfall.resource
    if shortfall.rules:
        yield from list(dict.fromkeys(rule.fix for rule in shortfall.rules))[:2]
    vacant = verdict.outcome.layout.snapshot.vacant
    most = max(
        (free.get(resource or "", 0) for group, free in vacant.items() if group in shortfall.groups),
        default=0,
    )
    if resource == "pods":
        yield "raise maxPods"
    if resource and 0 < most < blamed.requests[resource]:
        yield f"ask for at most {at_most(resource, most)} {in_words(resource)}"
    else:
        yield "ask for fewer replicas" + (f" or less {resource}" if resource in ("cpu", "memory") else "")
