"""Day two's part in a plan."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ...kube.objects import merged
from ...placement.day_two.steady import steady_of
from ...placement.pods import Lifetime, Pod
from ...spec.findings import Finding, warning
from ...spec.workload import Deployment
from ..model.bundle import Bundle, Owner, OwnerKind
from ..model.context import PlanContext
from ..proof.verdict import Proof
from ..workloads.built_in import STOP_FIRST
from .drills import Drills
from .findings import drain_findings, rollout_findings, scaling_findings
from .survival import survival_findings


class DayTwo(NamedTuple):
    drills: Drills | None = None
    """None where the long-running pods were not shown to fit, so that there is nothing to start from."""
    findings: Sequence[Finding] = ()
    stop_first: frozenset[Owner] = frozenset()
    """Hardpoint's own Deployments whose surge pod would have no room."""

    def with_strategy(self, bundle: Bundle) -> Bundle:
        if bundle.owner not in self.stop_first:
            return bundle
        *others, own = bundle.resources
        inputs = merged(own.inputs, {"spec": {"strategy": STOP_FIRST}})
        return replace(bundle, resources=[*others, replace(own, inputs=inputs)])


def day_two_of(context: PlanContext, proof: Proof) -> DayTwo:
    outcome = proof.verdict.outcome
    is_whole = all(
        pod in outcome.fits
        for pod, groups in outcome.eligible.items()
        if groups and pod.lifetime is Lifetime.SERVICE
    )
    if not (steady := is_whole and steady_of(proof.verdict, proof.verdict.nodes)):
        message = "no loss was tried, since the pods were not shown to fit beforehand"
        unproved = warning("would-not-survive", "survives", message, "mend the other findings first")
        return DayTwo(findings=[unproved] if context.stack.survives else [])

    drills, owners = Drills(context, steady), {each.pod: each.planned for each in proof.eligible}

    def is_ours(pod: Pod | None) -> bool:
        owner = owners[pod].owner if pod else None
        return bool(
            owner
            and owner.kind is OwnerKind.WORKLOAD
            and isinstance(context.stack.workloads[owner.name], Deployment)
        )

    hung = [drill for drill in drills.rollouts() if not drill.survives]
    ours = {drill.rolled for drill in hung if drill.rolled and is_ours(drill.rolled)}
    findings = [
        *rollout_findings((drill for drill in hung if drill.rolled not in ours), owners),
        *drain_findings(drills, owners),
        *scaling_findings(drills, owners),
        *survival_findings(drills),
    ]
    return DayTwo(replace(drills, stop_first=ours), findings, frozenset(owners[pod].owner for pod in ours))
