"""The namespaces that workloads live in."""

from collections.abc import Sequence
from dataclasses import replace

from ..kube.objects import CLUSTER_SCOPED, manifest, name_of, namespace_of
from .bundle import Bundle, Resource, Stage
from .installs import pull_secret
from .node_marks import FIELD_MANAGER
from .site import Site

NAMESPACES = "namespaces"
_BUILT_IN = {"default", "kube-node-lease", "kube-public", "kube-system"}


def gather_namespaces(
    site: Site, workloads: Sequence[Bundle], others: Sequence[Bundle]
) -> tuple[Bundle, list[Bundle]]:
    """One bundle of every namespace that `workloads` declare or use, and the workloads without theirs.

    A namespace that is only used may hold other people's things. It is patched, which creates it
    if it is missing and leaves it behind on destroy.
    """

    def is_namespace(resource: Resource) -> bool:
        return resource.type == "kubernetes:core/v1:Namespace"

    declared = [resource for bundle in workloads for resource in bundle.resources if is_namespace(resource)]
    objects = (obj for bundle in workloads for obj in bundle.objects() if obj["kind"] not in CLUSTER_SCOPED)
    addons_own = {
        namespace_of(obj) for bundle in others if bundle.resources for obj in bundle.objects()
    } - _BUILT_IN
    used = sorted({namespace_of(obj) for obj in objects} - addons_own)
    existing = _BUILT_IN | {name_of(resource.inputs) for resource in declared}
    patches = [
        Resource(
            "kubernetes:core/v1:NamespacePatch",
            f"namespace/{name}",
            manifest("v1", "Namespace", name, annotations=FIELD_MANAGER),
            Stage.FOUNDATION,
        )
        for name in used
        if name not in existing
    ]
    secrets = [secret for name in used for secret in pull_secret(site, name)]
    shared = Bundle("Namespaces", NAMESPACES, "workloads", [*declared, *patches, *secrets])
    return shared, [
        replace(bundle, resources=[r for r in bundle.resources if not is_namespace(r)])
        if declared
        else bundle
        for bundle in workloads
    ]
