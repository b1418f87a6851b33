"""A manifest, reduced to what it asks of the scheduler."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple

from ..kube.names import HOSTNAME
from ..kube.objects import (
    Json,
    containers_of,
    dig,
    labels_of,
    name_of,
    namespace_of,
    pod_template,
    without_nulls,
)
from ..kube.quantity import ATTACHABLE
from ..kube.schema import Malformed
from ..kube.taints import PodToleration
from .remarks import Nature, Remark
from .requests import HostPort, effective_requests, host_ports, resource_faults
from .selectors import (
    NODE_NAME,
    NodeAffinity,
    PodSelector,
    Requirement,
    Term,
    all_met,
    node_affinity_of,
    term_of,
)

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
REVISION_LABEL = "pod-template-hash"
# Labels that controllers add, whose value is the same on all of an object's pods and on no others.
_CONTROLLERS_LABELS = {
    "Deployment": (REVISION_LABEL,),
    "StatefulSet": ("controller-revision-hash",),
    "Job": tuple(
        f"{prefix}{key}" for prefix in ("", "batch.kubernetes.io/") for key in ("job-name", "controller-uid")
    ),
}

# kubernetes/kubernetes pkg/controller/daemon/util: AddOrUpdateDaemonPodTolerations
_DAEMON_TOLERATIONS = tuple(
    PodToleration(f"node.kubernetes.io/{condition}", "Exists", effect=effect)
    for effect, conditions in {
        "NoExecute": ("not-ready", "unreachable"),
        "NoSchedule": ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"),
    }.items()
    for condition in conditions
)
_HOST_NETWORK_TOLERATION = PodToleration(
    "node.kubernetes.io/network-unavailable", "Exists", effect="NoSchedule"
)


class Lifetime(Enum):
    DAEMON = auto()
    SERVICE = auto()
    JOB = auto()


class Volume(NamedTuple):
    """A persistent volume, or a class of them, and the nodes that can use it. None is any node."""

    name: str
    nodes: NodeAffinity | None


class Constraints(NamedTuple):
    """Which nodes a pod accepts, whatever else runs there. `affinity` is None where there is none."""

    selector: Term
    affinity: NodeAffinity | None
    tolerations: tuple[PodToleration, ...]
    volumes: tuple[Volume, ...] = ()

    def requirements(self) -> Iterator[Requirement]:
        yield from self.selector
        for affinity in (self.affinity, *(volume.nodes for volume in self.volumes)):
            for term in affinity or ():
                yield from term


class AffinityTerm(NamedTuple):
    """Pods to share a topology domain with, or not to. No `selector` matches no pod."""

    key: str
    selector: PodSelector | None


class SpreadConstraint(NamedTuple):
    key: str
    selector: PodSelector | None
    max_skew: int
    min_domains: int
    honours_affinity: bool
    honours_taints: bool


def is_by_revision(selector: PodSelector | None) -> bool:
    """Whether it tells a Deployment's new pods from its old ones."""
    return any(r.key == REVISION_LABEL and r.operator == "In" for r in (selector.term if selector else ()))


class SharedClaim(NamedTuple):
    """A claim that any number of pods may name, but only those of one node can use; or only `one_pod`."""

    name: str
    one_pod: bool
    doubt: str = ""


class Tie(Enum):
    ZONE = auto()
    NODE = auto()
    UNKNOWN = auto()


class Autoscaled(NamedTuple):
    by: str
    key: str
    least: int
    most: int | None


class Migration(NamedTuple):
    """It leaves a node only for a copy of itself that runs already; with an `obstacle`, never."""

    obstacle: str = ""
    otherwise: str = ""
    """How to let it stop instead."""


@dataclass(frozen=True, eq=False)
class Pod:
    name: str
    namespace: str
    labels: Mapping[str, str]
    lifetime: Lifetime
    replicas: int
    spec: Json
    constraints: Constraints
    requests: Mapping[str, int]
    ports: frozenset[HostPort]
    affinity: tuple[AffinityTerm, ...]
    anti_affinity: tuple[AffinityTerm, ...]
    spread: tuple[SpreadConstraint, ...]
    claim_templates: Sequence[Json]
    kind: str
    """Of its controller, or Pod. It is empty where an operator makes it anew, in its own way."""
    strategy: Json

    autoscaled: Autoscaled | None = None
    migration: Migration | None = None
    batch: object = None
    """Jobs of one batch run at the same time."""
    alone: bool = False
    """It runs before anything else does, so an empty node is all that it needs."""
    essential: bool = False
    """When pods are short of room, it is the last to be blamed."""
    sketch: bool = False
    """It models an operator's pod, and has only what scheduling reads."""
    estimated: bool = False
    """It is someone else's, and its figures are not certain."""

    # Admission fills these in.
    namespace_labels: Mapping[str, str] = field(default_factory=dict)
    shared_claims: tuple[SharedClaim, ...] = ()
    stocks: tuple[tuple[Volume, ...], ...] = ()
    """Each replica needs a volume of its own from each."""
    new_claims: tuple[Json, ...] = ()
    """The specs of the claims that its controller will make."""
    disk_classes: tuple[Json, ...] = ()
    """The StorageClasses that will make its disks."""
    zonal_claims: tuple[str, ...] = ()
    """Those whose disks are made before it is scheduled, in any zone."""
    ties: frozenset[Tie] = frozenset()
    """Where its provisioned volumes keep a replica, once it has run."""
    remarks: tuple[Remark, ...] = ()

    @property
    def images(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(c["image"] for c in containers_of(self.spec) if "image" in c))

    @property
    def topology_keys(self) -> list[str]:
        return [*(term.key for term in (*self.affinity, *self.anti_affinity)), *(s.key for s in self.spread)]

    @property
    def user(self) -> int | None:
        whole = dig(self.spec, "securityContext", "runAsUser")
        own: int | None = dig(self.spec["containers"][0], "securityContext", "runAsUser", default=whole)
        return own

    def with_spec(self, spec: Json) -> "Pod":
        """Only the requests follow the new spec. What its disks take is kept."""
        disks = {name: amount for name, amount in self.requests.items() if name.startswith(ATTACHABLE)}
        return replace(self, spec=spec, requests=effective_requests(spec) | disks)

    def remarked(self, *remarks: Remark) -> "Pod":
        return replace(self, remarks=(*self.remarks, *remarks)) if remarks else self

    def is_selected_by(self, selector: PodSelector | None) -> bool:
        if selector is None or not all_met(selector.term, self.labels):
            return False
        by_label = selector.namespace_term is not None and all_met(
            selector.namespace_term, self.namespace_labels
        )
        return by_label or self.namespace in selector.namespaces

    def clashes_with(self, other: "Pod") -> bool:
        """Whether the two can never share a node."""
        return (
            any(mine.clashes_with(theirs) for mine in self.ports for theirs in other.ports)
            or any(
                term.key == HOSTNAME and other.is_selected_by(term.selector) for term in self.anti_affinity
            )
            or any(
                term.key == HOSTNAME and self.is_selected_by(term.selector) for term in other.anti_affinity
            )
        )


def pod_of(obj: Json) -> Pod:
    """Read a built-in kind that makes pods, and whose fields have the right types. Raises Malformed."""
    template, name, namespace = without_nulls(pod_template(obj)), name_of(obj), namespace_of(obj)
    spec, lifetime = template["spec"], _lifetime(obj["kind"], template["spec"])
    if fault := next(_faults(spec), None):
        raise Malformed(fault)
    if not all_met(term_of(dig(obj, "spec", "selector", default={})), labels_of(template)):
        raise Malformed("its selector does not match its template's labels")
    labels = dict.fromkeys(_CONTROLLERS_LABELS.get(obj["kind"], ()), name) | labels_of(template)

    def terms(kind: str) -> tuple[AffinityTerm, ...]:
        written = dig(spec, "affinity", kind, _REQUIRED, default=())
        return tuple(AffinityTerm(_key(term), _selector(term, namespace, labels)) for term in written)

    is_scheduled = not spec.get("nodeName")
    return Pod(
        name=name,
        namespace=namespace,
        labels=labels,
        lifetime=lifetime,
        replicas=_replicas(obj),
        spec=spec,
        constraints=_constraints(spec, lifetime),
        requests=effective_requests(spec),
        ports=frozenset(host_ports(spec)),
        affinity=terms("podAffinity") if is_scheduled else (),
        anti_affinity=terms("podAntiAffinity"),
        spread=tuple(_spread(spec, namespace, labels)) if is_scheduled else (),
        claim_templates=dig(obj, "spec", "volumeClaimTemplates", default=()),
        kind=obj["kind"],
        strategy=dig(obj, "spec", "strategy") or dig(obj, "spec", "updateStrategy", default={}),
        remarks=tuple(_unmodelled(spec)),
    )


def _faults(spec: Json) -> Iterator[str]:
    if not spec.get("containers"):
        yield "its pod spec has no containers"
    for container in containers_of(spec):
        yield from resource_faults(container)
    if any(entry.get("operator") == "Exists" and entry.get("value") for entry in spec.get("tolerations", ())):
        yield "a toleration with Exists takes no value"


def _lifetime(kind: str, spec: Json) -> Lifetime:
    if kind == "DaemonSet":
        return Lifetime.DAEMON
    ends = kind in ("Job", "CronJob") or spec.get("restartPolicy") in ("Never", "OnFailure")
    return Lifetime.JOB if ends else Lifetime.SERVICE


def _replicas(obj: Json) -> int:
    spec = obj["spec"]["jobTemplate"]["spec"] if obj["kind"] == "CronJob" else obj["spec"]
    counts = [dig(spec, "replicas", default=dig(spec, "parallelism", default=1))]
    counts.append(dig(spec, "completions", default=counts[0]))
    if not all(type(count) is int and count >= 0 for count in counts):
        raise Malformed("replicas, parallelism and completions must be whole numbers")
    return int(min(counts))


def _constraints(spec: Json, lifetime: Lifetime) -> Constraints:
    tolerations = [PodToleration.of(entry) for entry in spec.get("tolerations", ())]
    if lifetime is Lifetime.DAEMON:
        tolerations += _DAEMON_TOLERATIONS
        if spec.get("hostNetwork"):
            tolerations.append(_HOST_NETWORK_TOLERATION)
    selector = term_of({"matchLabels": spec.get("nodeSelector", {})})
    if node := spec.get("nodeName"):
        # The scheduler is skipped, and the kubelet minds only NoExecute.
        selector += (Requirement(NODE_NAME, "In", (node,)),)
        tolerations.append(PodToleration(operator="Exists", effect="NoSchedule"))
    required = dig(spec, "affinity", "nodeAffinity", _REQUIRED)
    return Constraints(selector, None if required is None else node_affinity_of(required), tuple(tolerations))


def _key(term: Json) -> str:
    if not term.get("topologyKey"):
        raise Malformed("each pod affinity term and spread constraint needs a topologyKey")
    return str(term["topologyKey"])


def _selector(term: Json, namespace: str, labels: Mapping[str, str]) -> PodSelector | None:
    if "labelSelector" not in term:
        return None
    like_its_own = (
        Requirement(key, operator, (labels[key],))
        for keys, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn"))
        for key in term.get(keys, ())
        if key in labels
    )
    by_label = term_of(term["namespaceSelector"]) if "namespaceSelector" in term else None
    named = term.get("namespaces") or ([namespace] if by_label is None else [])
    return PodSelector((*term_of(term["labelSelector"]), *like_its_own), frozenset(named), by_label)


def _spread(spec: Json, namespace: str, labels: Mapping[str, str]) -> Iterator[SpreadConstraint]:
    for written in spec.get("topologySpreadConstraints", ()):
        action = written.get("whenUnsatisfiable")
        if action not in ("DoNotSchedule", "ScheduleAnyway") or written.get("maxSkew", 0) < 1:
            raise Malformed(
                "a spread constraint needs a maxSkew of 1 or more, "
                "and whenUnsatisfiable: DoNotSchedule or ScheduleAnyway"
            )
        if action == "DoNotSchedule":
            yield SpreadConstraint(
                _key(written),
                _selector(written, namespace, labels),
                written["maxSkew"],
                written.get("minDomains", 1),
                honours_affinity=written.get("nodeAffinityPolicy") != "Ignore",
                honours_taints=written.get("nodeTaintsPolicy") == "Honor",
            )


def _unmodelled(spec: Json) -> Iterator[Remark]:
    if (scheduler := spec.get("schedulerName")) not in (None, "", "default-scheduler"):
        yield Remark(Nature.UNMODELLED, f"the scheduler {scheduler}")
    if spec.get("schedulingGates"):
        yield Remark(Nature.UNMODELLED, "scheduling gates")
