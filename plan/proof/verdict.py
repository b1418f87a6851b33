"""The proof: where every pod can land, and why not where it cannot."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ...kube.images import BOTH, Image
from ...kube.names import ARCH, BETA
from ...kube.objects import Json
from ...kube.quantity import GI
from ...placement.filters import Fleet, Obstacle, Unmatched, Untolerated, evictions
from ...placement.nodes import NodeGroup
from ...placement.pods import Lifetime
from ...placement.proof import Verdict, prove
from ...spec.findings import Finding, error, errors, listed, unchecked, warning
from ..model.bundle import Owner, OwnerKind
from ..model.context import PlanContext
from ..model.inventory import PoolInventory
from ..model.pods import EligiblePools, PlannedPod
from .capacity import capacity_findings
from .obstacles import cause, daemon_fix
from .refusals import refusal

_EVERYWHERE = ("docker.io/library/alpine", "docker.io/library/busybox")
_STORAGE = "ephemeral-storage"
_BOUNDLESS = 2**40 * GI


@dataclass(frozen=True)
class Proof:
    eligible: Sequence[EligiblePools]
    verdict: Verdict
    findings: Sequence[Finding]

    @cached_property
    def pools_reached(self) -> dict[Owner, list[str]]:
        reached: dict[Owner, set[str]] = {}
        for planned, pools in self.eligible:
            reached.setdefault(planned.owner, set()).update(pools)
        return {owner: sorted(pools) for owner, pools in reached.items()}


def proof_of(
    context: PlanContext, inventory: PoolInventory, pods: Sequence[PlannedPod], objects: Iterable[Json]
) -> Proof:
    # Where a pool's storage is not stated it holds nothing back, and pods that ask for it are told so.
    pools = (
        replace(nodes, allocatable={_STORAGE: _BOUNDLESS, **nodes.allocatable})
        for nodes in inventory.nodes.values()
    )
    plainest = sorted(pools, key=lambda nodes: (len(nodes.allocatable), len(nodes.labels)))
    verdict = prove(
        plainest,
        [planned.pod for planned in pods],
        objects=[*context.cloud.objects(context), *objects],
        tolerate_devices=context.cloud.tolerates_devices,
    )
    owners = {pod: replace(planned, pod=pod) for planned, pod in zip(pods, verdict.pods, strict=True)}

    everywhere, fleet = [], verdict.fleet
    findings: list[Finding] = []
    for pod, planned in owners.items():
        groups = verdict.eligible[pod]
        eligible = EligiblePools(planned, tuple(sorted({group.pool for group in groups})))
        is_daemon = pod.lifetime is Lifetime.DAEMON
        found = list(_daemon_gaps(fleet, planned)) if is_daemon else []
        # Operators make DaemonSets for hardware that a cluster may not have.
        if groups or not (is_daemon and (planned.made or planned.owner.kind is OwnerKind.ADDON)):
            if not groups and not errors(found):
                found = [refusal(context, inventory, planned, _obstacles(fleet, planned))]
            found += [*_architectures(context, eligible), *_caveats(planned, groups)]
            found += (finding for addon in context.addons for finding in addon.review(context, eligible))
            found += context.cloud.review(context, eligible)
            everywhere.append(eligible)
        findings += map(planned.source.at, found)
    return Proof(everywhere, verdict, [*findings, *capacity_findings(context, verdict, owners)])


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


def _architectures(context: PlanContext, eligible: EligiblePools) -> Iterator[Finding]:
    planned, pod = eligible.planned, eligible.pod
    pools_by_arch: dict[str, list[str]] = {}
    for name in eligible.pools:
        pools_by_arch.setdefault(context.pools[name].hardware.arch, []).append(name)
    for image in pod.images:
        built_for = planned.bundle.platforms.get(image) or _platforms_of(context, image)
        for arch, pools in pools_by_arch.items():
            if built_for and arch not in built_for:
                message = (
                    f"{pod.name} can land on {listed(pools)}, which is {arch}, "
                    f"and {image} is built only for {listed(built_for)}"
                )
                keep_off = (
                    context.kind_of(planned.written).keep_off
                    or f"add nodeSelector: {{{ARCH}: {built_for[0]}}}"
                )
                if planned.owner.kind is OwnerKind.ADDON:
                    keep_off = f"a version of {planned.subject} that has one"
                yield error(
                    "wrong-architecture",
                    planned.subject,
                    message,
                    f"use an image built for {arch} too, or {keep_off}",
                )
            elif not built_for and arch != "amd64":
                message = (
                    f"{pod.name} can land on {listed(pools)}, which is {arch}, "
                    f"and the platforms of {image} are not known"
                )
                yield warning(
                    "unknown-architecture",
                    planned.subject,
                    message,
                    "list them under platforms; `docker manifest inspect` shows them",
                )


def _platforms_of(context: PlanContext, name: str) -> Sequence[str]:
    """Those of an image that Hardpoint knows, or nothing."""
    image = Image.parse(name.removeprefix(f"{context.mirror}/"))
    if image.repository in _EVERYWHERE:
        return BOTH
    return next(filter(None, (addon.platforms(image) for addon in context.addons)), ())


def _caveats(planned: PlannedPod, groups: Sequence[NodeGroup]) -> Iterator[Finding]:
    pod, beyond = planned.pod, list(planned.pod.unmodelled)
    if groups:
        requirements = [requirement for requirement in pod.constraints.requirements() if requirement.values]
        beyond += (
            f"the value of {r.key}"
            for r in requirements
            if any(r.is_guess_on(group.labels) for group in groups)
        )
    if _STORAGE in pod.requests and any(group.allocatable[_STORAGE] == _BOUNDLESS for group in groups):
        beyond.append(f"{_STORAGE} (state machine.storage)")
    if beyond:
        message = (
            f"{pod.name} also depends on {listed(dict.fromkeys(beyond))}, which the proof does not model"
        )
        yield unchecked(
            "not-modelled", planned.subject, message, "`hardpoint verify` shows whether it was scheduled"
        )
    if any(toleration.seconds is not None for toleration in pod.constraints.tolerations):
        for group in groups:
            for taint, seconds in evictions(pod, group):
                message = (
                    f"{pod.name} is evicted from {group.pool} after {seconds} seconds, "
                    f"since it is tainted {taint}"
                )
                yield warning("evicted-later", planned.subject, message, "remove tolerationSeconds")
