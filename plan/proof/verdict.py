"""The proof: where every pod can land, and why not where it cannot."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ...kube.names import BETA
from ...kube.objects import Json
from ...placement.filters import Fleet, Obstacle, Unmatched, Untolerated, evictions
from ...placement.nodes import NodeGroup
from ...placement.pods import Lifetime, Pod
from ...placement.proof import Verdict, prove
from ...placement.remarks import Nature, Remark
from ...spec.findings import Finding, error, errors, listed, unchecked, warning
from ..model.bundle import Owner, OwnerKind
from ..model.context import PlanContext
from ..model.inventory import PoolInventory
from ..model.pods import EligiblePools, PlannedPod
from .capacity import capacity_findings
from .cluster import cloud_pods, nodes_of, residents_of, surroundings_of
from .obstacles import cause, daemon_fix
from .platforms import platform_findings
from .refusals import refusal


@dataclass(frozen=True)
class Proof:
    eligible: Sequence[EligiblePools]
    verdict: Verdict
    findings: Sequence[Finding]
    doubted: Collection[Pod]
    """Those of which something was found, and which so are not proved even if they fit."""

    @cached_property
    def pools_reached(self) -> dict[Owner, list[str]]:
        reached: dict[Owner, set[str]] = {}
        for planned, pools in self.eligible:
            reached.setdefault(planned.owner, set()).update(pools)
        return {owner: sorted(pools) for owner, pools in reached.items()}


def proof_of(
    context: PlanContext, inventory: PoolInventory, pods: Sequence[PlannedPod], objects: Iterable[Json]
) -> Proof:
    asked = [planned.pod for planned in pods]
    verdict = prove(
        nodes_of(context, inventory, asked),
        [*asked, *cloud_pods(context)],
        residents_of(context),
        surroundings_of(context, objects),
    )
    owners = {pod: replace(planned, pod=pod) for planned, pod in zip(pods, verdict.pods, strict=False)}

    everywhere, doubted, fleet = [], set(), verdict.fleet
    findings: list[Finding] = []
    for pod, planned in owners.items():
        groups = verdict.outcome.eligible[pod]
        eligible = EligiblePools(planned, tuple(sorted({group.pool for group in groups})))
        is_daemon = pod.lifetime is Lifetime.DAEMON
        found = list(_daemon_gaps(fleet, planned)) if is_daemon else []
        # Operators make DaemonSets for hardware that a cluster may not have.
        if groups or not (is_daemon and (planned.made or planned.owner.kind is OwnerKind.ADDON)):
            if not groups and not errors(found):
                found = [refusal(context, inventory, planned, _obstacles(fleet, planned))]
            found += _remarks(context, planned, verdict.remarks[pod])
            found += [*platform_findings(context, eligible), *_evictions(planned, groups)]
            found += (finding for addon in context.addons for finding in addon.review(context, eligible))
            found += context.cloud.review(context, eligible)
            everywhere.append(eligible)
        findings += map(planned.source.at, found)
        doubted |= {pod} if found else set()
    return Proof(everywhere, verdict, [*findings, *capacity_findings(context, verdict, owners)], doubted)


def _obstacles(fleet: Fleet, planned: PlannedPod) -> dict[str, list[Obstacle]]:
    """By pool, what holds on the nodes that come nearest."""
    found: dict[str, list[Obstacle]] = {}
    for group in fleet.groups:
        obstacles = fleet.obstacles(planned.pod, group)
        found[group.pool] = min(found.get(group.pool, obstacles), obstacles, key=len)
    return found


def _daemon_gaps(fleet: Fleet, planned: PlannedPod) -> Iterator[Finding]:
    """Pools that a DaemonSet selects and still misses."""
    pod = planned.pod
    singles_out = any(
        requirement.key not in (*BETA, *BETA.values()) for requirement in pod.constraints.requirements()
    )
    missed: dict[tuple[Obstacle, ...], list[str]] = {}
    for group in fleet.groups:
        obstacles = tuple(fleet.obstacles(pod, group))
        if obstacles and not any(isinstance(obstacle, Unmatched) for obstacle in obstacles):
            missed.setdefault(obstacles, []).append(group.pool)
    for obstacles, pools in missed.items():
        tainted = any(isinstance(obstacle, Untolerated) for obstacle in obstacles)
        # An add-on's DaemonSet serves the pools of its device chains, which were followed already.
        if tainted and planned.owner.kind is OwnerKind.ADDON:
            continue
        message = (
            f"the DaemonSet {pod.name} misses the pool {listed(dict.fromkeys(pools))}, "
            f"which {listed(map(cause, obstacles))}"
        )
        finding = error("daemon-misses-pool", planned.subject, message, daemon_fix(obstacles, planned.owner))
        yield replace(finding, severity="warning") if tainted and not singles_out else finding


def _remarks(context: PlanContext, planned: PlannedPod, remarks: Sequence[Remark]) -> Iterator[Finding]:
    name, path, live = planned.pod.name, planned.subject, context.resolved.live
    for nature, why, fix in remarks:
        match nature:
            case Nature.REJECTED:
                yield error("not-admitted", path, f"{name} {why}", fix)
            # An operator may make what its own pods need.
            case Nature.MISSING if live and live.is_whole and not planned.pod.sketch:
                yield error(
                    "missing-object",
                    path,
                    f"{name} {why}, and neither the stack nor the cluster has that",
                    fix,
                )
            case Nature.MISSING:
                yield warning("missing-object", path, f"{name} {why}, which is not in the stack", fix)
            case Nature.RISKY:
                yield warning("may-strand", path, f"{name} {why}", fix)
            case Nature.UNKNOWABLE:
                yield unchecked("not-known-offline", path, f"{name} {why}", fix)
    if beyond := dict.fromkeys(remark.cause for remark in remarks if remark.nature is Nature.UNMODELLED):
        message = f"{name} also depends on {listed(beyond)}, which the proof does not model"
        yield unchecked("not-modelled", path, message, "`hardpoint verify` shows whether it was scheduled")


def _evictions(planned: PlannedPod, groups: Sequence[NodeGroup]) -> Iterator[Finding]:
    pod = planned.pod
    if any(toleration.seconds is not None for toleration in pod.constraints.tolerations):
        for group in groups:
            for taint, seconds in evictions(pod, group):
                message = (
                    f"{pod.name} is evicted from {group.pool} after {seconds} seconds, "
                    f"since it is tainted {taint}"
                )
                yield warning("evicted-later", planned.subject, message, "remove tolerationSeconds")
