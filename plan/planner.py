"""From a stack to its plan."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from ..spec import Stack, StackFile
from ..spec.findings import Finding, Refused, error, listed, warning, worst_first
from ..spec.stack import K6_TOKEN
from .addons import ADDONS, addon_bundles, inspections
from .aks.cluster import azure_bundles
from .aks.rules import aks_findings
from .bundle import Bundle, identity
from .demands import Demand, Landing, demands_of
from .gpu_rules import unused_gpu_settings
from .namespaces import NAMESPACES, gather_namespaces
from .node_marks import node_pool
from .pool_rules import pool_findings, unknown_sizes
from .proof import prove
from .readiness import SMOKE_NAMESPACE, readiness_bundles
from .result import Plan
from .secrets import Secret
from .site import Site
from .supply import Supply, supply_of
from .waivers import waive
from .workloads import manifests_workload, pod_workload

_WORKLOADS: dict[str, Callable[[Site, str, Any], Bundle]] = {
    **dict.fromkeys(("deployment", "job", "cronJob"), pod_workload),
    "manifests": manifests_workload,
    **{kind: planner for addon in ADDONS for kind, planner in addon.workloads.items()},
}


def make_plan(stack: Stack | StackFile) -> Plan:
    """Plan and prove a stack. Raises Refused only if its pools' hardware is unknown."""
    return plan_with_guests(stack if isinstance(stack, StackFile) else StackFile(stack), ())


def plan_with_guests(source: StackFile, guests: Sequence[Bundle]) -> Plan:
    """`guests` are proved along with the stack, in place of any of its own objects of the same name."""
    site = Site(source)
    if unknown := list(unknown_sizes(site)):
        raise Refused(*source.located(unknown))

    workloads, unplanned = _workloads(site)
    addons = list(addon_bundles(site, workloads))
    namespaces, workloads = gather_namespaces(site, workloads, addons)
    addon_demands, addon_faults = demands_of(site, addons)
    supply = supply_of(site, addons, addon_demands)
    readiness = list(readiness_bundles(site, supply))
    demands, faults = demands_of(site, [*readiness, *workloads, *guests], around=addons)
    proof = prove(site, supply, _without_twins([*addon_demands, *demands], guests))

    bundles = _in_order(_pools(site, supply), addons, readiness, namespaces, workloads, proof.landings)
    findings = [
        *source.findings,
        *pool_findings(site),
        *unused_gpu_settings(site),
        *(aks_findings(site, date.today()) if site.on_aks else ()),
        *unplanned,
        *(finding for bundle in (*bundles, *guests) for finding in bundle.findings),
        *addon_faults,
        *faults,
        *inspections([*workloads, *guests]),
        *_duplicates(bundles),
        *supply.findings,
        *proof.findings,
        *_unmirrored(site, proof.landings),
        *_unused_secrets(site, workloads),
    ]
    standing, waived = waive(dict.fromkeys(findings), site.stack.waivers, unplanned)
    return Plan(worst_first(source.located(standing)), site, supply, proof, bundles, waived, unplanned)


def _workloads(site: Site) -> tuple[list[Bundle], list[Finding]]:
    bundles = []
    faults: list[Finding] = []
    for name, workload in site.stack.workloads.items():
        try:
            bundles.append(_WORKLOADS[workload.kind](site, name, workload))
        except Refused as refusal:
            faults += refusal.findings
    return bundles, faults


def _without_twins(demands: list[Demand], guests: Sequence[Bundle]) -> list[Demand]:
    """A guest's subject is its object's identity."""
    visiting = {guest.subject for guest in guests}
    return (
        [d for d in demands if d.subject in visiting or identity(d.owner) not in visiting]
        if guests
        else demands
    )


def _pools(site: Site, supply: Supply) -> list[Bundle]:
    if site.on_aks:
        return list(azure_bundles(site, {name: nodes.allocatable for name, nodes in supply.nodes.items()}))
    return [node_pool(pool) for pool in site.pools.values()]


def _in_order(
    pools: Sequence[Bundle],
    addons: Sequence[Bundle],
    readiness: Sequence[Bundle],
    namespaces: Bundle,
    workloads: Sequence[Bundle],
    landings: Sequence[Landing],
) -> list[Bundle]:
    """Pools, add-ons, smoke tests, workloads. Pulumi deletes in reverse, so finalizers can finish."""
    reached: dict[str, set[str]] = {}
    for landing in landings:
        reached.setdefault(landing.demand.subject, set()).update(landing.pools)
    infrastructure = [bundle.name for bundle in pools]
    # Add-ons wait for every pool, so waiting for them is enough.
    platform = [bundle.name for bundle in addons if bundle.resources] or infrastructure

    def after(bundle: Bundle, *names: str) -> Bundle:
        return replace(bundle, after=[*bundle.after, *names])

    return [
        *pools,
        *(after(bundle, *infrastructure) for bundle in addons),
        *(after(bundle, *platform, SMOKE_NAMESPACE) for bundle in readiness),
        after(namespaces, *platform),
        *(
            after(b, *platform, NAMESPACES, *(f"ready-{pool}" for pool in sorted(reached.get(b.subject, ()))))
            for b in workloads
        ),
    ]


def _duplicates(bundles: Sequence[Bundle]) -> Iterator[Finding]:
    owners: dict[tuple[str, str], str] = {}
    for bundle in bundles:
        for resource in bundle.resources:
            key = resource.type.partition("/")[0], resource.name
            if resource.is_object and key in owners:
                file, line = resource.origin or (None, None)
                finding = error(
                    "duplicate-object",
                    bundle.subject,
                    f"{resource.name} is already declared by {owners[key]}",
                    "rename or remove one",
                )
                yield replace(finding, file=file, line=line)
            owners[key] = bundle.subject


def _unmirrored(site: Site, landings: Sequence[Landing]) -> Iterator[Finding]:
    escaped: Mapping[str, set[str]] = {landing.demand.subject: set() for landing in landings if site.mirror}
    for landing in landings if site.mirror else ():
        escaped[landing.demand.subject].update(
            image for image in landing.pod.images if not image.startswith(f"{site.mirror}/")
        )
    for subject, images in escaped.items():
        if images:
            message = (
                f"{listed(sorted(images))} is not pulled from the mirror: "
                "an operator or a value of yours names it"
            )
            yield warning(
                "not-mirrored",
                subject,
                message,
                "let the nodes reach it, or mirror it in the container runtime",
            )


def _unused_secrets(site: Site, workloads: Sequence[Bundle]) -> Iterator[Finding]:
    token = {"token": Secret(K6_TOKEN)}
    if K6_TOKEN in site.source.secrets and not any(
        obj.get("stringData") == token for b in workloads for obj in b.objects()
    ):
        yield warning(
            "unused-setting", K6_TOKEN, f"no load zone uses {K6_TOKEN}", "remove it, or a zone's tokenSecret"
        )
