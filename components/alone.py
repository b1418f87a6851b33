"""The proof of a component that is used outside a whole stack."""

from collections.abc import Mapping
from typing import Any

import pulumi

from .. import spec
from ..plan import Plan, context_for, deployable
from ..plan.outputs import outputs_of
from ..plan.planner import plan_of
from ..plan.result import OF_ROOM
from ..spec.findings import Finding, errors, subject_in
from ..spec.stack import MIRROR_AUTH
from .args import ClusterAccess, PlatformArgs, Proved, refuse, refusing, tell
from .later import later_values
from .together import Company, company_for, provider_in


def plan_alone(
    name: str,
    args: PlatformArgs,
    opts: pulumi.ResourceOptions | None,
    subject: str,
    *,
    secrets: Mapping[str, pulumi.Input[str] | None] = {},
    outputs: Mapping[str, pulumi.Input[str]] = {},
    **keys: Any,
) -> tuple[Plan, Proved]:
    """Prove it beside the program's others on that cluster, and pick out the bundles of `subject`."""
    given = {
        key: held for key, held in {MIRROR_AUTH: args.mirror_auth, **secrets}.items() if held is not None
    }
    platform: dict[str, Any] = {
        "cluster": args.cluster,
        "pools": dict(args.pools),
        "addons": args.addons,
        "mirror": args.mirror,
    }
    stack = spec.Stack(**platform | keys, waivers=list(args.waivers))
    company = company_for(stack, provider_in(opts))
    stack = stack.model_copy(update={"waivers": [*stack.waivers, *company.waivers]})
    parent = opts.parent if opts else None
    place = parent and (parent.pulumi_resource_type, parent.pulumi_resource_name)
    others = company.beside(subject, place)
    with refusing():
        context = context_for(spec.StackFile(stack, name, secrets=frozenset(given)))
        plan = deployable(plan_of(context, others), subject, others)

    _judge(plan, company, subject, {bundle.subject for bundle in others})

    own = [bundle for bundle in plan.bundles if bundle.subject == subject]
    company.join(plan, own, place)
    # This runs once the program has declared the rest.
    pulumi.Output.from_input(subject).apply(lambda _: list(map(tell, company.undeclared(plan, subject))))

    access = args.access
    if access is None and isinstance(args.cluster, spec.ExistingCluster):
        access = ClusterAccess(context=args.cluster.context, kubeconfig=args.cluster.kubeconfig)
    published = outputs_of(plan, own[0]) if own else {}
    return plan, Proved(own, published, access, later_values(plan, given, outputs), f"{name}-")


def _judge(plan: Plan, company: Company, subject: str, others: set[str]) -> None:
    """Raises RunError, or tells once what is found of `subject` and what it does to the `others`."""
    findings = [
        f for f in company.certain(plan, subject) if subject == "cluster" or not _judges_the_cluster(f)
    ]
    if faults := errors(findings):
        raise refuse(faults)
    for finding in findings:
        is_own = subject in (subject_in(finding.path), finding.path.partition(".")[0])
        if (is_own or finding.path in others or finding.code in OF_ROOM) and finding not in company.told:
            company.told.add(finding)
            tell(finding)


def _judges_the_cluster(finding: Finding) -> bool:
    """An AKS cluster that someone else made, and its other pools, are not Hardpoint's to judge."""
    return finding.code.startswith("aks-") and not finding.path.startswith("pools.")
