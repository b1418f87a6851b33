"""The workload kinds that need no operator: `deployment`, `job` and `cronJob`."""

from collections.abc import Iterable, Sequence

from ...kube.objects import annotated, controller, filled, manifest
from ...kube.quantity import is_device
from ...spec.findings import Finding, Refused, error
from ...spec.workload import BaseWorkload, CronJob, Deployment, Job
from ..model.bundle import Bundle, Owner, OwnerKind, Resource, submitted
from ..model.context import PlanContext
from .pod_specs import placement, pod_spec, pool_named

_LONGEST_CRON_JOB = 52
# Without this, a failed Job would stay failed until its template changed.
RETRY_IF_FAILED = {"pulumi.com/replaceUnready": "true"}
STOP_FIRST = {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 1}}
"""A strategy that needs no room for a surge pod."""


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
        Owner(OwnerKind.WORKLOAD, name),
        resources,
        platforms=platforms,
        findings=list(findings),
    )


def pod_workload(context: PlanContext, name: str, spec: Deployment | Job | CronJob) -> Bundle:
    path, namespace = f"workloads.{name}", spec.namespace or "default"
    equipment = [found for addon in context.addons if (found := addon.equip(context, spec))]
    devices = {device: count for part in equipment for device, count in part.devices.items()}
    spec = spec.model_copy(update={"resources": devices | spec.resources})
    placed = placement(
        spec, pool_named(context, spec.pool, path), path, *(part.selector for part in equipment)
    )
    pod = pod_spec(context, spec, placed, *(part.owner for part in equipment[:1]))

    if isinstance(spec, Deployment):
        # A surge pod would wait for ever for a device that the old pod still holds.
        scarce = any(is_device(resource) and resource not in devices for resource in spec.resources)
        strategy = STOP_FIRST if scarce else None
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

    own = submitted(obj, timeout_minutes=spec.timeout_minutes if isinstance(spec, Job) else None)
    resources, findings = enrolled(context, name, spec, [own])
    return workload_bundle(name, resources, [(context.image(spec.image), spec.platforms)], findings)


def enrolled(
    context: PlanContext, name: str, spec: BaseWorkload, resources: Sequence[Resource]
) -> tuple[list[Resource], list[Finding]]:
    """`resources`, as the add-ons that the workload asks for want them, after what those add."""
    results = [addon.enrol(name, spec, resources) for addon in context.addons]
    return [*(r for added, _ in results for r in added), *resources], [
        f for _, found in results for f in found
    ]
