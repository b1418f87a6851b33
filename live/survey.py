"""Before anything is changed: is this the cluster that the stack describes?"""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from ..kube.names import ARCH, did_you_mean, version_of
from ..kube.objects import Json, collection_of, labels_of, name_of, namespace_of
from ..kube.quantity import show
from ..plan import Plan
from ..plan.model.bundle import OwnerKind
from ..plan.model.labels import MANAGED_BY, POOL
from ..plan.model.pool import ResolvedPool
from ..plan.workloads.namespaces import BUILT_IN_NAMESPACES
from ..spec.findings import Finding, error, listed, warning
from .client import Cluster, ClusterError
from .nodes import allocatable_of, taints_of
from .taints import owned_slots

_LISTED = (
    *(("v1", kind) for kind in ("Pod", "ServiceAccount", "LimitRange", "ResourceQuota")),
    *(("v1", kind) for kind in ("PersistentVolume", "PersistentVolumeClaim")),
    *(("resource.k8s.io/v1", kind) for kind in ("DeviceClass", "ResourceClaim", "ResourceClaimTemplate")),
    ("node.k8s.io/v1", "RuntimeClass"),
    ("policy/v1", "PodDisruptionBudget"),
    ("scheduling.k8s.io/v1", "PriorityClass"),
    ("storage.k8s.io/v1", "StorageClass"),
)


@dataclass(frozen=True)
class Survey:
    version: str
    nodes: Sequence[Json]
    namespaces: Sequence[Json]
    attempts: Mapping[str, str] = field(default_factory=dict)
    """By stack, the record of its last attempt to deploy here."""
    pods: Sequence[Json] | None = None
    """None if they, or the objects that pods name, may not be read."""
    objects: Sequence[Json] = ()

    @cached_property
    def by_name(self) -> dict[str, Json]:
        return {name_of(node): node for node in self.nodes}

    @property
    def uid(self) -> str:
        """kube-system is made once with a cluster, so its id changes exactly when the cluster does."""
        return next(str(ns["metadata"]["uid"]) for ns in self.namespaces if name_of(ns) == "kube-system")


def survey(cluster: Cluster) -> Survey:
    """Raises Refused."""
    ours = ",".join(f"{key}={value}" for key, value in MANAGED_BY.items())
    try:
        version = cluster.send("GET", "/version").get("gitVersion", "")
        with ThreadPoolExecutor(4) as threads:
            notes = threads.submit(cluster.items, "/api/v1/namespaces/kube-system/configmaps", ours)
            nodes, namespaces = threads.map(cluster.items, ("/api/v1/nodes", "/api/v1/namespaces"))
            listings = list(threads.map(partial(_all_of, cluster), _LISTED))
        data = (note.get("data", {}) for note in notes.result())
    except ClusterError as cause:
        raise cause.refusal() from None
    attempts = {note["stack"]: note["record"] for note in data if {"stack", "record"} <= note.keys()}
    if None in listings:
        return Survey(version, nodes, namespaces, attempts)
    pods, *others = listings
    objects = [{"apiVersion": "v1", "kind": "Namespace", **namespace} for namespace in namespaces]
    return Survey(
        version, nodes, namespaces, attempts, pods, [*objects, *(o for some in others for o in some or ())]
    )


def _all_of(cluster: Cluster, listed_kind: tuple[str, str]) -> list[Json] | None:
    api_version, kind = listed_kind
    try:
        found = cluster.items(collection_of(api_version, kind))
    except ClusterError as cause:
        if cause.status == 403:
            return None
        raise
    return [{"apiVersion": api_version, "kind": kind, **obj} for obj in found]


def survey_findings(plan: Plan, found: Survey) -> Iterator[Finding]:
    stated = plan.context.stack.cluster.kubernetes_version
    if version_of(stated)[:2] != version_of(found.version)[:2]:
        message = f"the stack says Kubernetes {stated}, and the cluster runs {found.version}"
        yield warning("node-mismatch", "cluster.kubernetesVersion", message, "correct the stack")
    for pool in plan.context.pools.values():
        for name in pool.spec.nodes:
            if name not in found.by_name:
                fix = did_you_mean(name, found.by_name, "see `kubectl get nodes`")
                yield error("unknown-node", f"{pool.path}.nodes", f"the cluster has no node {name}", fix)
        nodes = members(pool, found.nodes)
        yield from (_taint_conflicts(pool, nodes) if pool.spec.nodes else missing_marks(pool, nodes))
        yield from surprises(pool, nodes)

    foreign = {
        name_of(ns) for ns in found.namespaces if not MANAGED_BY.items() <= labels_of(ns).items()
    } - BUILT_IN_NAMESPACES
    for bundle in plan.bundles:
        if bundle.owner.kind is OwnerKind.ADDON and bundle.installs:
            for namespace in sorted(foreign & set(map(namespace_of, bundle.objects()))):
                message = (
                    f"the namespace {namespace} exists and is not Hardpoint's, "
                    "so someone else has installed this add-on"
                )
                yield error(
                    "already-installed",
                    bundle.subject,
                    message,
                    "set mode: external, or uninstall theirs and delete the namespace",
                )


def members(pool: ResolvedPool, nodes: Sequence[Json]) -> list[Json]:
    named = set(pool.spec.nodes)
    return [
        node
        for node in nodes
        if (name_of(node) in named if named else labels_of(node).get(POOL) == pool.name)
    ]


def missing_marks(pool: ResolvedPool, nodes: Sequence[Json]) -> Iterator[Finding]:
    restore = "mark the nodes, or list them under nodes for Hardpoint to mark"
    if pool.cloud.marks(pool):
        restore = "run `pulumi up`" if pool.spec.nodes else "run `pulumi up --refresh`"
    if len(nodes) < pool.present:
        message = (
            f"the pool {pool.name} should have {pool.present} nodes or more, "
            f"and has {len(nodes)} (by the label {POOL}={pool.name})"
        )
        finding = error("node-mismatch", pool.path, message, restore)
        yield replace(finding, severity="warning") if nodes else finding
    for node in nodes:
        labels = [
            f"the label {key}={value}"
            for key, value in pool.marks.items()
            if labels_of(node).get(key) != value
        ]
        if lost := labels + [f"the taint {taint}" for taint in pool.taints if taint not in taints_of(node)]:
            yield error("node-mismatch", pool.path, f"the node {name_of(node)} lacks {listed(lost)}", restore)


def surprises(pool: ResolvedPool, nodes: Sequence[Json]) -> Iterator[Finding]:
    """Ways in which real nodes are less than the proof assumed."""
    assumed = pool.nodes().allocatable
    for node in nodes:
        name, room = name_of(node), allocatable_of(node)
        if (arch := labels_of(node).get(ARCH, pool.hardware.arch)) != pool.hardware.arch:
            yield error(
                "node-mismatch",
                pool.hardware_path,
                f"the node {name} is {arch}, not {pool.hardware.arch}",
                "correct the pool",
            )
        if less := [
            f"{show(key, room[key])} {key}"
            for key in ("cpu", "memory", "pods")
            if room.get(key, assumed[key]) < assumed[key]
        ]:
            message = (
                f"the node {name} has only {listed(less)} allocatable, which is less than the proof counted"
            )
            yield warning(
                "node-mismatch", pool.hardware_path, message, "`hardpoint snapshot` prints the true figures"
            )
        known = {taint.slot for taint in pool.taints} | owned_slots(node)
        if foreign := [taint for taint in taints_of(node) if taint.blocks and taint.slot not in known]:
            message = (
                f"the node {name} has the taint {listed(foreign)}, which the stack does not list, "
                "so pods stay off it"
            )
            yield warning(
                "node-mismatch", f"{pool.path}.taints", message, "list it under taints if it is there to stay"
            )


def _taint_conflicts(pool: ResolvedPool, nodes: Sequence[Json]) -> Iterator[Finding]:
    for node in nodes:
        theirs = {taint.slot: taint for taint in taints_of(node) if taint.slot not in owned_slots(node)}
        for taint in pool.taints:
            if theirs.get(taint.slot, taint) != taint:
                message = (
                    f"the node {name_of(node)} has someone else's taint {theirs[taint.slot]}, "
                    f"where {taint} would go"
                )
                yield error(
                    "node-mismatch", f"{pool.path}.taints", message, "use their value, or another key"
                )
