"""Every pod that a set of bundles will make, directly or through charts and operators."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...kube.objects import Json, dig, makes_pods, name_of, pod_specs_in, usual_api_version
from ...placement.pods import pod_of
from ...spec.findings import Finding, Refused, error, unchecked
from ...spec.manifests import Written, guarded
from ..model.bundle import Bundle, OwnerKind, identity
from ..model.context import PlanContext
from ..model.kinds import TOGETHER, Peers
from ..model.pods import PlannedPod


class Expected(NamedTuple):
    pods: list[PlannedPod]
    objects: list[Json]
    """All that will exist, operators' own included."""
    findings: list[Finding]


def pods_of(context: PlanContext, bundles: Sequence[Bundle], around: Sequence[Bundle] = ()) -> Expected:
    """`around` are other bundles, whose objects these pods may depend on."""
    peers = {
        key: obj
        for bundle in (*around, *bundles)
        for obj in bundle.objects()
        for key in (obj["kind"], name_of(obj))
    }
    expected = Expected([], [], [])
    for bundle in bundles:
        for entry in _entries(bundle):
            try:
                with guarded(entry, bundle.subject):
                    objects = list(_with_all_made_from(context, entry.obj, peers))
                    pods = [_planned(bundle, entry, obj) for obj in objects if makes_pods(obj)]
            except Refused as refusal:
                expected.findings.extend(refusal.findings)
                continue
            expected.pods.extend(pods)
            expected.objects.extend(objects)
            if not context.kind_of(entry.obj).make and not makes_pods(entry.obj):
                expected.findings.extend(map(entry.at, _unknown_kind(entry, bundle.subject)))
    return expected


def _with_all_made_from(context: PlanContext, obj: Json, peers: Peers) -> Iterator[Json]:
    yield obj
    if make := context.kind_of(obj).make:
        for made in make(obj, peers):
            yield from _with_all_made_from(context, made, peers)


def _planned(bundle: Bundle, entry: Written, obj: Json) -> PlannedPod:
    together = dig(obj, "metadata", "annotations", TOGETHER, default=identity(obj))
    pod = pod_of(
        obj,
        batch=(bundle.owner, str(together)),
        # A pool's smoke test runs before its workloads.
        alone=bundle.owner.kind is OwnerKind.POOL,
        essential=bundle.owner.kind is OwnerKind.ADDON,
    )
    return PlannedPod(bundle, pod, entry, made=obj is not entry.obj)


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
