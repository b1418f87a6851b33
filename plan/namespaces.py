"""The namespaces that workloads live in."""

from collections.abc import Sequence
from dataclasses import replace

from ..kube.objects import CLUSTER_SCOPED, Json, manifest, merged, name_of, namespace_of
from .bundle import NAMESPACE, Bundle, Resource, Stage
from .installs import pull_secret
from .labels import MANAGED_BY
from .node_marks import FIELD_MANAGER
from .site import Site

NAMESPACES = "namespaces"
_BUILT_IN = {"default", "kube-node-lease", "kube-public", "kube-system"}


def gather_namespaces(
    site: Site, workloads: Sequence[Bundle], others: Sequence[Bundle]
) -> tuple[Bundle, list[Bundle]]:
    """One bundle of every namespace that `workloads` declare or use, and the workloads without theirs.

    Deleting a namespace deletes all that anyone keeps in it. So one that the user names, or declares
    in a manifest, is only patched: that creates it if it is missing, and leaves it behind on destroy.
    """
    declared = [resource for bundle in workloads for resource in bundle.resources if _is_namespace(resource)]
    own = {name_of(r.inputs): r for r in declared if r.inputs["metadata"].get("labels") == MANAGED_BY}
    objects = (obj for bundle in workloads for obj in bundle.objects() if obj["kind"] not in CLUSTER_SCOPED)
    addons_own = {
        namespace_of(obj) for bundle in others if bundle.resources for obj in bundle.objects()
    } - _BUILT_IN
    used = sorted({namespace_of(obj) for obj in objects} - addons_own)

    shared = {name: manifest("v1", "Namespace", name) for name in used if name not in _BUILT_IN}
    for resource in declared:
        shared[name_of(resource.inputs)] = merged(shared.get(name_of(resource.inputs), {}), resource.inputs)
    patches = [_patch(namespace) for name, namespace in shared.items() if name not in own]
    secrets = [secret for name in used for secret in pull_secret(site, name)]
    rest = (
        [replace(b, resources=[r for r in b.resources if not _is_namespace(r)]) for b in workloads]
        if declared
        else workloads
    )
    return Bundle("Namespaces", NAMESPACES, "workloads", [*own.values(), *patches, *secrets]), list(rest)


def _is_namespace(resource: Resource) -> bool:
    return resource.type == NAMESPACE


def _patch(namespace: Json) -> Resource:
    inputs = merged(namespace, {"metadata": {"annotations": FIELD_MANAGER}})
    return Resource(
        "kubernetes:core/v1:NamespacePatch", f"namespace/{name_of(namespace)}", inputs, Stage.FOUNDATION
    )
