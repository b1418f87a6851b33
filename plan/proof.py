"""The proof: where every pod can land, and why not where it cannot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..kube.names import ARCH, BETA
from ..kube.quantity import GI
from ..placement.filters import Fleet, Obstacle, Unmatched, Untolerated, evictions
from ..placement.nodes import NodeGroup, told_apart
from ..placement.pods import Lifetime
from ..spec.findings import Finding, error, listed, unchecked, warning
from . import pins
from .addons import ADDONS
from .capacity import Capacity, capacity_of
from .demands import Demand, Landing
from .obstacles import cause, daemon_fix
from .refusals import refusal
from .site import Site
from .supply import Supply

_STORAGE = "ephemeral-storage"
_BOUNDLESS = 2**40 * GI


@dataclass(frozen=True)
class Proof:
    landings: Sequence[Landing]
    capacity: Capacity
    findings: Sequence[Finding]


def prove(site: Site, supply: Supply, demands: Sequence[Demand]) -> Proof:
    pods = [demand.pod for demand in demands]
    # Where a pool's storage is not stated it holds nothing back, and pods that ask for it are told so.
    pools = (
        replace(nodes, allocatable={_STORAGE: _BOUNDLESS, **nodes.allocatable})
        for nodes in supply.nodes.values()
    )
    # Pods that could go anywhere are packed on the plainest pools first.
    plainest = sorted(pools, key=lambda nodes: (len(nodes.allocatable), len(nodes.labels)))
    fleet = Fleet(told_apart(plainest, pods), pods)
    reach = {demand: fleet.reach(demand.pod) for demand in demands}

    landings = []
    findings: list[Finding] = []
    for demand, groups in reach.items():
        landing = Landing(demand, tuple(sorted({group.pool for group in groups})))
        is_daemon = demand.pod.lifetime is Lifetime.DAEMON
        if is_daemon and not groups and (demand.made or demand.subject.startswith("addons.")):
            # Operators make DaemonSets for hardware that a cluster may not have.
            findings += map(demand.source.at, _daemon_gaps(fleet, demand))
            continue
        found = list(_daemon_gaps(fleet, demand)) if is_daemon else []
        if not groups and not any(finding.severity == "error" for finding in found):
            found = [refusal(site, supply, demand, _obstacles(fleet, demand))]
        found += [*_architectures(site, landing), *_caveats(demand, groups), *_reviews(site, landing)]
        landings.append(landing)
        findings += map(demand.source.at, found)

    capacity = capacity_of(site, fleet, {demand: groups for demand, groups in reach.items() if groups})
    return Proof(landings, capacity, [*findings, *capacity.findings])


def _obstacles(fleet: Fleet, demand: Demand) -> dict[str, list[Obstacle]]:
    """By pool, what holds on the nodes that come nearest."""
    found: dict[str, list[Obstacle]] = {}
    for group in fleet.groups:
        obstacles = fleet.obstacles(demand.pod, group)
        found[group.pool] = min(found.get(group.pool, obstacles), obstacles, key=len)
    return found


def _daemon_gaps(fleet: Fleet, demand: Demand) -> Iterator[Finding]:
    """Pools that a DaemonSet selects and still misses."""
    pod = demand.pod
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
        if tainted and demand.subject.startswith("addons."):
            continue
        message = (
            f"the DaemonSet {pod.name} misses the pool {listed(dict.fromkeys(pools))}, "
            f"which {listed(map(cause, obstacles))}"
        )
        finding = error("daemon-misses-pool", demand.subject, message, daemon_fix(obstacles, demand.subject))
        yield replace(finding, severity="warning") if tainted and not singles_out else finding


def _architectures(site: Site, landing: Landing) -> Iterator[Finding]:
    demand, pod = landing.demand, landing.pod
    pools_by_arch: dict[str, list[str]] = {}
    for name in landing.pools:
        pools_by_arch.setdefault(site.pools[name].hardware.arch, []).append(name)
    for image in pod.images:
        built_for = demand.bundle.platforms.get(image) or pins.platforms_of(
            image.removeprefix(f"{site.mirror}/")
        )
        for arch, pools in pools_by_arch.items():
            if built_for and arch not in built_for:
                message = (
                    f"{pod.name} can land on {listed(pools)}, which is {arch}, "
                    f"and {image} is built only for {listed(built_for)}"
                )
                keep_off = f"add nodeSelector: {{{ARCH}: {built_for[0]}}}"
                if demand.owner["kind"] == "FeatureStore":
                    keep_off = "name a pool"
                elif demand.subject.startswith("addons."):
                    keep_off = f"a version of {demand.subject} that has one"
                yield error(
                    "wrong-architecture",
                    demand.subject,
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
                    demand.subject,
                    message,
                    "list them under platforms; `docker manifest inspect` shows them",
                )


def _caveats(demand: Demand, groups: Sequence[NodeGroup]) -> Iterator[Finding]:
    pod, beyond = demand.pod, list(demand.pod.unmodelled)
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
            "not-modelled", demand.subject, message, "`hardpoint verify` shows whether it was scheduled"
        )
    if any(toleration.seconds is not None for toleration in pod.constraints.tolerations):
        for group in groups:
            for taint, seconds in evictions(pod, group):
                message = (
                    f"{pod.name} is evicted from {group.pool} after {seconds} seconds, "
                    f"since it is tainted {taint}"
                )
                yield warning("evicted-later", demand.subject, message, "remove tolerationSeconds")


def _reviews(site: Site, landing: Landing) -> Iterator[Finding]:
    return (finding for addon in ADDONS for finding in addon.review(site, landing))
