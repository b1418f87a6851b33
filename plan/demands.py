"""Every pod that a set of bundles will make, directly or through charts and operators."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..kube.objects import Json, dig, makes_pods, name_of, namespace_of, pod_specs_in, usual_api_version
from ..kube.quantity import UNIT
from ..placement.pods import Admission, Pod, pod_of
from ..spec import ExistingCluster
from ..spec.findings import Finding, Refused, error, unchecked
from .aks.nodes import RUNTIME_CLASSES
from .bundle import Bundle, identity
from .manifests import Written, guarded
from .operators import made_from
from .operators.mnnvl import CHANNEL, channel_template
from .operators.pods import TOGETHER
from .site import Site


@dataclass(frozen=True, eq=False)
class Demand:
    """A pod and its replicas. `owner` is the written object, which an operator may have `made` it from."""

    bundle: Bundle
    pod: Pod
    source: Written
    made: bool
    batch: str
    """Jobs of one batch run at the same time."""

    @property
    def subject(self) -> str:
        return self.bundle.subject

    @property
    def owner(self) -> Json:
        return self.source.obj

    @property
    def role(self) -> str:
        """`starter` for the pod `zone-starter` that an operator makes from `zone`."""
        return self.pod.name.removeprefix(f"{name_of(self.owner)}-") if self.made else self.pod.name


class Landing(NamedTuple):
    """Where a pod can run."""

    demand: Demand
    pools: tuple[str, ...]

    @property
    def pod(self) -> Pod:
        return self.demand.pod


def demands_of(
    site: Site, bundles: Sequence[Bundle], around: Sequence[Bundle] = ()
) -> tuple[list[Demand], list[Finding]]:
    """`around` are other bundles, whose objects these pods may depend on."""
    everything = [obj for bundle in (*around, *bundles) for obj in bundle.objects()]
    peers = {key: obj for obj in everything for key in (obj["kind"], name_of(obj))}
    cluster = site.stack.cluster
    admission = Admission(
        (RUNTIME_CLASSES if site.on_aks else {})
        | {name_of(obj): obj for obj in everything if obj["kind"] == "RuntimeClass"},
        not isinstance(cluster, ExistingCluster) or cluster.extended_resource_toleration,
    )
    demands, domains = [], list(everything)
    findings: list[Finding] = []
    for bundle in bundles:
        for entry in _entries(bundle):
            try:
                with guarded(entry, bundle.subject):
                    made = made_from(entry.obj, peers)
                    domains += made or ()
                    for obj in filter(makes_pods, [entry.obj] if made is None else made):
                        batch = dig(obj, "metadata", "annotations", TOGETHER, default=identity(obj))
                        demands.append(Demand(bundle, pod_of(obj, admission), entry, made is not None, batch))
                    if made is None and not makes_pods(entry.obj):
                        findings += map(entry.at, _unknown_kind(entry, bundle.subject))
            except Refused as refusal:
                findings += refusal.findings
    channels = {
        (namespace_of(obj), template) for obj in domains if isinstance(template := channel_template(obj), str)
    }
    return [replace(d, pod=_with_claims(d.pod, channels)) if d.pod.claims else d for d in demands], findings


def _entries(bundle: Bundle) -> Iterator[Written]:
    """Where an object is both submitted and implied, the implied one says more."""
    implied: Mapping[str, Json] = {identity(obj): obj for obj in bundle.implied}
    yield from (
        Written(r.inputs, r.origin) for r in bundle.resources if r.is_object and r.name not in implied
    )
    yield from map(Written, implied.values())


def _unknown_kind(entry: Written, path: str) -> Iterator[Finding]:
    # Only built-in groups have no dot, so this is no custom resource of the same name.
    if "." not in entry.obj["apiVersion"] and (usual := usual_api_version(entry.obj["kind"])):
        yield error(
            "invalid-manifest",
            path,
            f"{entry.title} has apiVersion {entry.obj['apiVersion']}",
            f"write {usual}",
        )
    elif entry.obj["kind"] == "HorizontalPodAutoscaler":
        message = f"{entry.title} may ask for more replicas than were proved to fit"
        yield unchecked(
            "not-modelled", path, message, "prove its largest size by setting replicas to maxReplicas"
        )
    elif entry.obj["kind"] in ("LimitRange", "ResourceQuota"):
        yield unchecked(
            "not-modelled",
            path,
            f"{entry.title} may change or refuse pods' requests",
            "give every pod its own requests",
        )
    elif any(pod_specs_in(entry.obj)) or entry.obj["kind"] in (
        "VirtualMachineInstanceReplicaSet",
        "VirtualMachinePool",
    ):
        message = f"{entry.title} holds a pod spec, but how many pods it makes, and where, is not known"
        yield unchecked("unknown-kind", path, message, "run `hardpoint check` on the pods that it makes")


def _with_claims(pod: Pod, channels: set[tuple[str, str]]) -> Pod:
    """Count claims on NVLink channels as a resource. Other claims are beyond the proof."""
    claimed = sum((pod.namespace, claim.get("resourceClaimTemplateName")) in channels for claim in pod.claims)
    requests = {**pod.requests, CHANNEL: claimed * UNIT} if claimed else pod.requests
    return replace(
        pod, requests=requests, unmodelled=pod.unmodelled + ("resource claims",) * (claimed < len(pod.claims))
    )
