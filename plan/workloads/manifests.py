"""The `manifests` workload: a user's own objects."""

import copy
from collections.abc import Iterator
from dataclasses import replace

from ...kube.objects import CLUSTER_SCOPED, Json, containers_of, dig, filled, group_kind, pod_specs_in
from ...spec.findings import Finding, error, warning
from ...spec.manifests import Written, guarded, objects_in, read_manifests
from ...spec.reader import StackFile
from ...spec.workload import Manifests
from ..model.bundle import Bundle, Resource, Stage, submitted
from ..model.context import PlanContext
from ..model.kinds import require_shape
from .built_in import enrolled, workload_bundle
from .pod_specs import placement, pool_named

_API_VERSIONS = [
    f"v{major}{stage}" for major in (1, 2) for stage in ("alpha1", "alpha2", "alpha3", "beta1", "beta2", "")
]


def read_objects(source: StackFile, name: str, spec: Manifests) -> tuple[list[Written], list[Finding]]:
    path = f"workloads.{name}"
    return (
        read_manifests([source.file(spec.path)], path)
        if spec.path
        else (list(objects_in(spec.objects, None, path)), [])
    )


def manifests_workload(context: PlanContext, name: str, spec: Manifests) -> Bundle:
    path = f"workloads.{name}"
    placed = placement(spec, pool_named(context, spec.pool, path), path)
    written, warnings = context.resolved.inputs[name]
    findings = list(warnings)
    defined = {
        str(dig(entry.obj, "spec", "group"))
        for entry in written
        if entry.obj["kind"] == "CustomResourceDefinition"
    }
    adjusted = []
    for entry in written:
        with guarded(entry, path):
            require_shape(entry.obj, context.kind_of(entry.obj))
            obj = _in_namespace(copy.deepcopy(entry.obj), spec.namespace)
            findings += _adjust_pods(context, obj, placed, entry, path)
            adjusted.append(_users_object(obj, entry, defined))
    objects = [resource.inputs for resource in adjusted]
    resources, faults = enrolled(context, name, spec, adjusted)
    images = [
        (c["image"], spec.platforms)
        for pod in pod_specs_in(objects)
        for c in containers_of(pod)
        if isinstance(c.get("image"), str)
    ]
    return workload_bundle(name, resources, images, [*findings, *faults])


def _users_object(obj: Json, entry: Written, defined: set[str]) -> Resource:
    resource, (group, kind) = submitted(obj, origin=entry.origin), group_kind(obj)
    # Pods may need what a custom resource provides, so it waits for them only if they are its operator.
    if resource.stage is Stage.CUSTOM and group not in defined and not group.endswith("registration.k8s.io"):
        resource = replace(resource, stage=Stage.PODS)
    if group in ("", "apps", "batch"):
        return resource
    # Under a new apiVersion it is the same object, which Pulumi would otherwise create and then delete.
    tokens = (f"kubernetes:{group}/{version}:{kind}" for version in _API_VERSIONS)
    return replace(resource, former_types=tuple(token for token in tokens if token != resource.type))


def _in_namespace(obj: Json, namespace: str | None) -> Json:
    if namespace and obj["kind"] not in CLUSTER_SCOPED and not obj["metadata"].get("namespace"):
        obj["metadata"]["namespace"] = namespace
    return obj


def _adjust_pods(
    context: PlanContext, obj: Json, placed: Json, entry: Written, path: str
) -> Iterator[Finding]:
    """Add the workload's placement and the mirror to each pod spec in `obj`."""
    find = context.kind_of(obj).pod_specs
    if placed and not find:
        message = f"{entry.title} holds no pod spec for the workload's pool, selector or tolerations to go in"
        yield entry.at(warning("unused-setting", path, message, "place it through its own fields"))
    for pod in list(find(obj)) if find else ():
        own = pod.get("nodeSelector") or {}
        for key, value in placed.get("nodeSelector", {}).items():
            if own.get(key, value) != value:
                message = f"{entry.title} selects {key}={own[key]}, and its workload {key}={value}"
                yield entry.at(error("conflicting-settings", path, message, "remove one of them"))
        added = {
            "tolerations": placed.get("tolerations", ()),
            "imagePullSecrets": context.pull_secret_refs if "containers" in pod else (),
        }
        for key, entries in added.items():
            had = pod.get(key) or []
            pod |= filled(**{key: had + [entry for entry in entries if entry not in had]})
        pod |= filled(nodeSelector=own | placed.get("nodeSelector", {}))
        for container in containers_of(pod):
            if container.get("image"):
                container["image"] = context.image(container["image"])
