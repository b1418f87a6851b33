"""Day two's part in a plan."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...kube.objects import merged
from ...placement.day_two.steady import steady_of
from ...placement.pods import Lifetime
from ...spec.findings import Finding, warning
from ...spec.workload import Deployment
from ..model.bundle import Bundle, Owner, OwnerKind
from ..model.context import PlanContext
from ..model.pods import PlannedPod
from ..proof.verdict import Proof
from ..workloads.built_in import STOP_FIRST
from .drills import Drills
from .findings import drain_findings, rollout_findings, scaling_findings
from .survival import survival_findings


class DayTwo(NamedTuple):
    drills: Drills | None = None
    """None where the long-running pods were not shown to fit, so that there is nothing to start from."""
    findings: Sequence[Finding] = ()
    stop_first: Collection[Owner] = ()
    """Hardpoint's own Deployments whose surge pod would have no room."""
    unguarded: Collection[Owner] = ()
    """Those whose own disruption budget would hold a drain up."""

    def eased(self, bundle: Bundle) -> Bundle:
        """Hardpoint's own workloads yield where they would otherwise hang."""
        resources = bundle.resources
        if bundle.owner in self.unguarded:
            resources = [r for r in resources if r.inputs["kind"] != "PodDisruptionBudget"]
        if bundle.owner in self.stop_first:
            strategy = {"spec": {"strategy": STOP_FIRST}}
            resources = [
                replace(r, inputs=merged(r.inputs, strategy)) if r.inputs["kind"] == "Deployment" else r
                for r in resources
            ]
        return replace(bundle, resources=resources)


def day_two_of(context: PlanContext, proof: Proof) -> DayTwo:
    verdict = proof.verdict
    services = (
        pod for pod in verdict.pods if pod.lifetime is Lifetime.SERVICE and verdict.outcome.eligible[pod]
    )
    if not (
        steady := all(pod in verdict.outcome.fits for pod in services) and steady_of(verdict, verdict.nodes)
    ):
        message = "no loss was tried, since the pods were not shown to fit beforehand"
        unproved = warning("would-not-survive", "survives", message, "mend the other findings first")
        return DayTwo(findings=[unproved] if context.stack.survives else [])

    drills, owners = Drills(context, steady), {each.pod: each.planned for each in proof.eligible}
    ours = {pod: spec for pod, planned in owners.items() if (spec := _own_deployment(context, planned))}
    hung = [drill for drill in drills.rollouts() if not drill.survives]
    stop_first = {drill.rolled for drill in hung if drill.rolled in ours}
    drains = list(drills.drains(only_guarded=True))
    held_up = {each.pod for drill in drains for each in drill.prospect.stuck}
    unguarded = {pod for pod in held_up & ours.keys() if _has_optional_budget(ours[pod], owners[pod])}
    drills = replace(drills, stop_first=stop_first, unguarded=unguarded)
    findings = [
        *rollout_findings((drill for drill in hung if drill.rolled not in ours), owners),
        *drain_findings(drills.drains(only_guarded=True) if unguarded else drains, owners),
        *scaling_findings(drills, owners),
        *survival_findings(drills),
    ]
    return DayTwo(
        drills, findings, {owners[pod].owner for pod in stop_first}, {owners[pod].owner for pod in unguarded}
    )


def _own_deployment(context: PlanContext, planned: PlannedPod) -> Deployment | None:
    is_workloads = planned.owner.kind is OwnerKind.WORKLOAD and not planned.made
    spec = context.stack.workloads[planned.owner.name] if is_workloads else None
    return spec if isinstance(spec, Deployment) else None


def _has_optional_budget(spec: Deployment, planned: PlannedPod) -> bool:
    kinds = (obj["kind"] for obj in planned.bundle.objects())
    return spec.disruption_budget is None and "PodDisruptionBudget" in kinds
