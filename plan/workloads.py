"""The workload kinds that need no operator: `deployment`, `job`, `cronJob` and `manifests`."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ..kube.objects import (
    CLUSTER_SCOPED,
    Json,
    containers_of,
    controller,
    dig,
    filled,
    group_kind,
    makes_pods,
    manifest,
    merged,
    namespace_of,
    pod_specs_in,
    pod_template,
)
from ..kube.quantity import is_device
from ..spec import CronJob, Deployment, Hyperlight, Job, Manifests
from ..spec.findings import Finding, Refused, error, warning
from . import labels
from .bundle import Bundle, Resource, Stage, submitted
from .manifests import Written, guarded, inline_objects, read_manifests, require_shape
from .operators import grove, kubevirt, mnnvl
from .pod_specs import NOBODY, placement, pod_spec, pool_named
from .site import Site

_DOMAIN_LABEL = f"{labels.DOMAIN}/nvlink-domain"
_LONGEST_CRON_JOB = 52
_API_VERSIONS = [
    f"v{major}{stage}" for major in (1, 2) for stage in ("alpha1", "alpha2", "alpha3", "beta1", "beta2", "")
]
# Without this, a failed Job would stay failed until its template changed.
RETRY_IF_FAILED = {"pulumi.com/replaceUnready": "true"}


def workload_bundle(
    name: str,
    resources: Sequence[Resource],
    images: Iterable[tuple[str, Sequence[str]]] = (),
    findings: Iterable[Finding] = (),
) -> Bundle:
    platforms: dict[str, Sequence[str]] = {}
    for image, built_for in images:
        if built_for:
            # Of two claims about one image, the more modest is believed.
            platforms[image] = min(platforms.get(image, built_for), built_for, key=len)
    return Bundle(
        "Workload",
        f"workload-{name}",
        f"workloads.{name}",
        resources,
        platforms=platforms,
        findings=list(findings),
    )


def annotated(obj: Json, annotations: Json) -> Json:
    return merged(obj, {"metadata": {"annotations": annotations}})


def pod_workload(site: Site, name: str, spec: Deployment | Job | CronJob) -> Bundle:
    path, namespace = f"workloads.{name}", spec.namespace or "default"
    selector, owner = {}, (NOBODY, NOBODY)
    if spec.hypervisor:
        plugin = site.stack.addons.hyperlight or Hyperlight()
        selector, owner = {labels.HYPERVISOR: spec.hypervisor}, (plugin.device_uid, plugin.device_gid)
        spec = spec.model_copy(update={"resources": {labels.HYPERVISOR: "1"} | spec.resources})
    pod = pod_spec(site, spec, placement(spec, pool_named(site, spec.pool, path), path, selector), owner)

    if isinstance(spec, Deployment):
        # A surge pod would wait for ever for a device that the old pod still holds.
        scarce = any(is_device(resource) and resource != labels.HYPERVISOR for resource in spec.resources)
        strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 1}} if scarce else None
        obj = controller(
            "Deployment", name, namespace, pod, **filled(replicas=spec.replicas, strategy=strategy)
        )
    else:
        obj = controller(
            "Job", name, namespace, pod, parallelism=spec.replicas, completions=spec.replicas, backoffLimit=2
        )
    if isinstance(spec, Job):
        obj = annotated(obj, RETRY_IF_FAILED if spec.wait else {"pulumi.com/skipAwait": "true"})
    if isinstance(spec, CronJob):
        if len(name) > _LONGEST_CRON_JOB:
            raise Refused(
                error(
                    "invalid-value",
                    path,
                    f"a CronJob's name has at most {_LONGEST_CRON_JOB} characters",
                    "shorten it",
                )
            )
        schedule = {
            "schedule": spec.schedule,
            "concurrencyPolicy": "Forbid",
            "jobTemplate": {"spec": obj["spec"]},
        }
        obj = manifest("batch/v1", "CronJob", name, namespace, spec=schedule)

    domains, findings = _join_nvlink(name, [Written(obj)]) if spec.mnnvl else ([], [])
    own = submitted(obj, timeout_minutes=spec.timeout_minutes if isinstance(spec, Job) else None)
    return workload_bundle(name, [*domains, own], [(site.image(spec.image), spec.platforms)], findings)


def manifests_workload(site: Site, name: str, spec: Manifests) -> Bundle:
    path = f"workloads.{name}"
    placed = placement(spec, pool_named(site, spec.pool, path), path)
    written, findings = (
        read_manifests([site.file(spec.path)], path)
        if spec.path
        else (inline_objects(spec.objects, path), [])
    )
    defined = {
        str(dig(entry.obj, "spec", "group"))
        for entry in written
        if entry.obj["kind"] == "CustomResourceDefinition"
    }
    adjusted = []
    for entry in written:
        with guarded(entry, path):
            require_shape(entry.obj)
            obj = _in_namespace(copy.deepcopy(entry.obj), spec.namespace)
            findings += _adjust_pods(site, obj, placed, entry, path)
            adjusted.append(_users_object(obj, entry, defined))
    objects = [resource.inputs for resource in adjusted]
    domains, faults = (
        _join_nvlink(name, [Written(r.inputs, r.origin) for r in adjusted]) if spec.mnnvl else ([], [])
    )
    images = [
        (c["image"], spec.platforms)
        for pod in pod_specs_in(objects)
        for c in containers_of(pod)
        if isinstance(c.get("image"), str)
    ]
    return workload_bundle(name, [*domains, *adjusted], images, [*findings, *faults])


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


def _adjust_pods(site: Site, obj: Json, placed: Json, entry: Written, path: str) -> Iterator[Finding]:
    """Add the workload's placement and the mirror to each pod spec in `obj`."""
    # These operators read placement from fields of their own, whatever their templates allow.
    indirect = group_kind(obj)[0] in ("k6.io", "feast.dev")
    pods = [] if indirect else list(pod_specs_in(obj))
    if group_kind(obj) in (("kubevirt.io", "VirtualMachine"), ("kubevirt.io", "VirtualMachineInstance")):
        pods = [kubevirt.instance_of(obj)] if placed else []
    elif placed and indirect:
        message = f"{entry.title} holds no pod spec for the workload's pool, selector or tolerations to go in"
        yield entry.at(warning("unused-setting", path, message, "place it through its own fields"))
    for pod in pods:
        own = pod.get("nodeSelector") or {}
        for key, value in placed.get("nodeSelector", {}).items():
            if own.get(key, value) != value:
                message = f"{entry.title} selects {key}={own[key]}, and its workload {key}={value}"
                yield entry.at(error("conflicting-settings", path, message, "remove one of them"))
        added = {
            "tolerations": placed.get("tolerations", ()),
            "imagePullSecrets": site.pull_secret_refs * ("containers" in pod),
        }
        for key, entries in added.items():
            had = pod.get(key) or []
            pod |= filled(**{key: had + [entry for entry in entries if entry not in had]})
        pod |= filled(nodeSelector=own | placed.get("nodeSelector", {}))
        for container in containers_of(pod):
            if container.get("image"):
                container["image"] = site.image(container["image"])


def _join_nvlink(name: str, entries: Sequence[Written]) -> tuple[list[Resource], list[Finding]]:
    """Give the GPU pods among `entries` one domain in each namespace. Changes them in place."""
    path, domain = f"workloads.{name}", f"{name}-nvlink"
    enrolled = []
    for entry in entries:
        with guarded(entry, path):
            if _enrol(entry.obj, name, domain):
                enrolled.append(entry.obj)
    if not enrolled:
        message = f"mnnvl does nothing: no container of {name} asks for {labels.GPU}"
        return [], [
            warning("unused-setting", f"{path}.mnnvl", message, "ask for a whole GPU, or remove mnnvl")
        ]
    namespaces = sorted({namespace_of(obj) for obj in enrolled if makes_pods(obj)})
    return [submitted(mnnvl.compute_domain(domain, namespace)) for namespace in namespaces], []


def _enrol(obj: Json, name: str, domain: str) -> bool:
    if group_kind(obj) == ("grove.io", "PodCliqueSet"):
        # Grove injects the claim itself; a second one would leave the pods Pending.
        obj["metadata"]["annotations"] = {grove.GROUP: "default"} | obj["metadata"].get("annotations", {})
        return True
    if not makes_pods(obj):
        return False
    template = pod_template(obj)
    claiming = mnnvl.inject_mnnvl_claim(template["spec"], domain)
    if claiming != template["spec"]:
        template["spec"] = mnnvl.in_one_clique(claiming, {_DOMAIN_LABEL: name})
        template["metadata"] = merged(template.get("metadata", {}), {"labels": {_DOMAIN_LABEL: name}})
    return any(map(mnnvl.asks_for_gpu, containers_of(claiming)))
