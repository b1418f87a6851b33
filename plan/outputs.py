"""What each component tells the program that declares it."""

from ..kube.objects import CLUSTER_SCOPED, Json, dig, makes_pods, name_of, namespace_of
from .model.bundle import RELEASE, Bundle, OwnerKind
from .result import Plan


def outputs_of(plan: Plan, bundle: Bundle) -> Json:
    if bundle.owner.kind is OwnerKind.POOL:
        return plan.pool_outputs(bundle.owner.name)
    if bundle.owner.kind is OwnerKind.STACK:
        return {}
    release = next((resource.inputs for resource in bundle.resources if resource.type == RELEASE), {})
    # What runs says most of where it all is.
    objects = sorted(
        (obj for obj in bundle.objects() if obj["kind"] not in CLUSTER_SCOPED),
        key=lambda obj: not (makes_pods(obj) or plan.context.kind_of(obj).make),
    )
    namespace = release.get("namespace") or next(map(namespace_of, objects), None)
    if bundle.owner.kind is not OwnerKind.WORKLOAD:
        return {"namespace": namespace, "release": release.get("name")}
    name = release.get("name") or next(map(name_of, objects), bundle.owner.name)
    services = sorted(
        (obj for obj in objects if obj["kind"] == "Service"),
        key=lambda obj: (name_of(obj) != name, dig(obj, "spec", "clusterIP") == "None", len(name_of(obj))),
    )
    return {"name": name, "namespace": namespace or "default", "service": next(map(name_of, services), None)}
