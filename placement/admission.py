"""What the API server adds to a pod before the scheduler sees it, and what it refuses."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from ..kube.names import NAMESPACE_NAME
from ..kube.objects import Json, dig, filled, labels_of
from ..kube.quantity import UNIT, is_device
from ..kube.taints import PodToleration
from .limit_ranges import with_limit_ranges
from .pods import Pod
from .remarks import Nature, Remark, missing
from .requests import plus
from .security import security_remarks
from .selectors import term_of
from .storage import Storage
from .surroundings import Surroundings

_BUILT_IN_PRIORITIES = ("system-cluster-critical", "system-node-critical")


def admitted(pods: Sequence[Pod], cluster: Surroundings) -> list[Pod]:
    storage = Storage(cluster, pods)
    return [_admit(storage.mounted(_in_its_namespace(pod, cluster)), cluster) for pod in pods]


def settled(residents: Sequence[Pod], cluster: Surroundings) -> list[Pod]:
    """They were admitted long ago, but their disks and their namespaces' labels still count."""
    storage = Storage(cluster, residents)
    return [replace(storage.mounted(_in_its_namespace(pod, cluster)), new_claims=()) for pod in residents]


def _in_its_namespace(pod: Pod, cluster: Surroundings) -> Pod:
    labels = labels_of(cluster.all("Namespace").get(pod.namespace, {}))
    return replace(pod, namespace_labels=labels | {NAMESPACE_NAME: pod.namespace})


def _admit(pod: Pod, cluster: Surroundings) -> Pod:
    if name := pod.spec.get("runtimeClassName"):
        pod = _with_runtime_class(pod, name, cluster.all("RuntimeClass"))
    if ranges := cluster.all("LimitRange", pod.namespace):
        pod = with_limit_ranges(pod, list(ranges.values()))
    if cluster.tolerate_devices and (devices := list(filter(is_device, pod.requests))):
        pod = _tolerating(pod, (PodToleration(name, "Exists", effect="NoSchedule") for name in devices))
    for claim in pod.spec.get("resourceClaims", ()):
        pod = _with_resource_claim(pod, claim, cluster)
    return pod.remarked(*_missing_names(pod, cluster), *security_remarks(pod, cluster.minor))


def _missing_names(pod: Pod, cluster: Surroundings) -> Iterator[Remark]:
    account = pod.spec.get("serviceAccountName") or pod.spec.get("serviceAccount") or "default"
    if account != "default" and account not in (known := cluster.all("ServiceAccount", pod.namespace)):
        yield missing("ServiceAccount", account, known, f"add the ServiceAccount to {pod.namespace}")
    priority = pod.spec.get("priorityClassName")
    if priority and priority not in (classes := [*_BUILT_IN_PRIORITIES, *cluster.all("PriorityClass")]):
        yield missing("PriorityClass", priority, classes)


def _with_runtime_class(pod: Pod, name: str, classes: Mapping[str, Json]) -> Pod:
    if name not in classes:
        return pod.remarked(missing("RuntimeClass", name, classes))
    overhead, scheduling = dig(classes[name], "overhead", "podFixed"), classes[name].get("scheduling", {})
    selector = term_of({"matchLabels": scheduling.get("nodeSelector", {})})
    pod = pod.with_spec(pod.spec | filled(overhead=overhead))
    pod = replace(pod, constraints=pod.constraints._replace(selector=(*pod.constraints.selector, *selector)))
    return _tolerating(pod, map(PodToleration.of, scheduling.get("tolerations", ())))


def _with_resource_claim(pod: Pod, claim: Json, cluster: Surroundings) -> Pod:
    """One device of a class that names an extended resource is counted as that. Others are not modelled."""
    is_template = "resourceClaimTemplateName" in claim
    kind = "ResourceClaimTemplate" if is_template else "ResourceClaim"
    name = claim.get("resourceClaimTemplateName") or claim.get("resourceClaimName", "")
    if name not in (known := cluster.all(kind, pod.namespace)):
        return pod.remarked(missing(kind, name, known))
    spec = dig(known[name], "spec", "spec") if is_template else dig(known[name], "spec")
    classes = cluster.all("DeviceClass")
    for request in dig(spec, "devices", "requests", default=()):
        asked = request.get("exactly", request)
        wanted = asked.get("deviceClassName")
        resource = dig(classes.get(wanted), "spec", "extendedResourceName")
        if wanted and wanted not in classes:
            pod = pod.remarked(
                missing("DeviceClass", wanted, (), "install its driver, with that class switched on")
            )
        elif resource and is_template and "selectors" not in asked and asked.get("allocationMode") != "All":
            pod = replace(pod, requests=plus(pod.requests, {resource: asked.get("count", 1) * UNIT}))
        else:
            pod = pod.remarked(Remark(Nature.UNMODELLED, "resource claims"))
    return pod


def _tolerating(pod: Pod, more: Iterable[PodToleration]) -> Pod:
    return replace(
        pod, constraints=pod.constraints._replace(tolerations=(*pod.constraints.tolerations, *more))
    )
