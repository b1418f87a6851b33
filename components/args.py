"""What components are given: typed args when used alone, or a part of a whole stack's plan."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pulumi

from .. import spec
from ..kube.images import mirrored
from ..plan import Plan, deployable, make_plan
from ..plan.model.bundle import Bundle
from ..plan.model.secrets import Secret
from ..spec.findings import Finding, errors
from ..spec.stack import MIRROR_AUTH

DEFERRED_IMAGE = "deferred.invalid/image:0"
"""Stands in the plan for an image that is an Output."""


@dataclass(frozen=True, kw_only=True)
class ClusterAccess:
    """How Hardpoint itself reaches the cluster, to set taints and to wait for devices and results.

    `kubeconfig` is a path or a kubeconfig's text, and defaults to `$KUBECONFIG`. A change of
    `identifier` means another cluster.
    """

    context: pulumi.Input[str] | None = None
    kubeconfig: pulumi.Input[str] | None = None
    identifier: pulumi.Input[str] | None = None

    def props(self) -> dict[str, Any]:
        return {"context": self.context, "kubeconfig": self.kubeconfig, "cluster": self.identifier}


@dataclass(frozen=True)
class Proved:
    """Bundles that have passed the proof. `values` replace the secrets and placeholders in them."""

    bundles: Sequence[Bundle]
    access: ClusterAccess | None = None
    values: Mapping[Secret | str, pulumi.Input[str]] = field(default_factory=dict)
    prefix: str = ""
    after: Sequence[pulumi.Resource] = ()
    """As `depends_on`, for the children alone. The SDK searches the whole graph for each new edge."""


@dataclass(frozen=True, kw_only=True)
class PlatformArgs:
    """What the proof must know of the cluster. These are plain values, since preview decides on them."""

    cluster: spec.AksCluster | spec.ExistingCluster
    pools: Mapping[str, spec.Pool]
    addons: spec.Addons = field(default_factory=spec.Addons)
    mirror: spec.Mirror | None = None
    mirror_auth: pulumi.Input[str] | None = None
    waivers: Sequence[spec.Waiver] = ()
    access: ClusterAccess | None = None
    """Defaults to an existing cluster's context. Without any, Hardpoint's own waits are left out."""


def refuse(findings: Sequence[Finding]) -> pulumi.RunError:
    """Only an exception stops an update: after a logged error, Pulumi would delete what was not declared."""
    return pulumi.RunError(
        "Hardpoint refused this, and changed nothing.\n\n" + "\n\n".join(map(str, findings))
    )


@contextmanager
def refusing() -> Iterator[None]:
    try:
        yield
    except spec.Refused as refusal:
        raise refuse(errors(refusal.findings)) from None


def plan_alone(
    name: str,
    args: PlatformArgs,
    subject: str,
    secrets: Mapping[str, pulumi.Input[str] | None] | None = None,
    **stack: Any,
) -> tuple[Plan, Proved]:
    """Prove a component that is used by itself, and pick out the bundles of `subject`."""
    offered = {MIRROR_AUTH: args.mirror_auth, **(secrets or {})}
    given = {key: value for key, value in offered.items() if value is not None}
    keys: dict[str, Any] = {
        "cluster": args.cluster,
        "pools": dict(args.pools),
        "addons": args.addons,
        "mirror": args.mirror,
        "waivers": list(args.waivers),
    }
    with refusing():
        plan = deployable(
            make_plan(spec.StackFile(spec.Stack(**keys | stack), name, secrets=frozenset(given))), subject
        )
    findings = [
        finding for finding in plan.findings if subject == "cluster" or not _judges_the_cluster(finding)
    ]
    if faults := errors(findings):
        raise refuse(faults)
    for finding in findings:
        if finding.severity == "warning" and finding.path.startswith(subject):
            pulumi.log.warn(str(finding).removeprefix("warning"))
    access = args.access
    if access is None and isinstance(args.cluster, spec.ExistingCluster):
        access = ClusterAccess(context=args.cluster.context, kubeconfig=args.cluster.kubeconfig)
    values: dict[Secret | str, pulumi.Input[str]] = {
        Secret(key): pulumi.Output.secret(value) for key, value in given.items()
    }
    own = [bundle for bundle in plan.bundles if bundle.subject == subject]
    return plan, Proved(own, access, values, f"{name}-")


def _judges_the_cluster(finding: Finding) -> bool:
    """An AKS cluster that someone else made, and its other pools, are not Hardpoint's to judge."""
    return finding.code.startswith("aks-") and not finding.path.startswith("pools.")


def deferred_image(
    image: pulumi.Input[str] | None, mirror: spec.Mirror | None
) -> dict[Secret | str, pulumi.Input[str]]:
    registry = mirror.registry if mirror else None
    if image is None:
        return {}
    return {
        mirrored(DEFERRED_IMAGE, registry): pulumi.Output.from_input(image).apply(
            lambda name: mirrored(name, registry)
        )
    }
