"""A manifest, reduced to what it asks of the scheduler."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from ..kube.names import HOSTNAME
from ..kube.objects import Json, dig, name_of, namespace_of, pod_template
from ..kube.schema import POD, Malformed, require
from ..kube.taints import PodToleration
from .requests import HostPort, effective_requests, host_ports, largest_requests
from .schema import PodSpec, PodTerm, Selector, read_pod_spec
from .selectors import NODE_NAME, Requirement, Term

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_LOCAL_VOLUMES = {"name", "configMap", "downwardAPI", "emptyDir", "hostPath", "image", "projected", "secret"}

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


class Constraints(NamedTuple):
    """Which nodes a pod accepts, whatever else runs there. `affinity` is None where there is none."""

    selector: Term
    affinity: tuple[Term, ...] | None
    tolerations: tuple[PodToleration, ...]

    def requirements(self) -> Iterator[Requirement]:
        yield from self.selector
        for term in self.affinity or ():
            yield from term


class AntiAffinityTerm(NamedTuple):
    """Pods that a pod will not share a node with. No `namespaces` means every namespace."""

    namespaces: frozenset[str]
    selector: Term

    def covers(self, pod: "Pod") -> bool:
        in_scope = not self.namespaces or pod.namespace in self.namespaces
        return in_scope and all(requirement.met_by(pod.labels) for requirement in self.selector)


@dataclass(frozen=True, eq=False)
class Pod:
    name: str
    namespace: str
    labels: Mapping[str, str]
    lifetime: Lifetime
    replicas: int
    constraints: Constraints
    requests: Mapping[str, int]
    largest_requests: Mapping[str, int]
    """The most that any one container asks for."""
    ports: frozenset[HostPort]
    anti_affinity: frozenset[AntiAffinityTerm]
    images: tuple[str, ...]
    claims: tuple[Mapping[str, str], ...]
    user: int | None
    runtime_class: str | None
    unmodelled: tuple[str, ...]
    batch: object = None
    """Jobs of one batch run at the same time."""
    alone: bool = False
    """It runs before anything else does, so an empty node is all that it needs."""
    essential: bool = False
    """When pods are short of room, it is the last to be blamed."""

    def clashes_with(self, other: "Pod") -> bool:
        """Whether the two can never share a node. A pod may clash with its own replicas."""
        return (
            any(mine.clashes_with(theirs) for mine in self.ports for theirs in other.ports)
            or any(term.covers(other) for term in self.anti_affinity)
            or any(term.covers(self) for term in other.anti_affinity)
        )


def pod_of(obj: Json, *, batch: object = None, alone: bool = False, essential: bool = False) -> Pod:
    """Read a built-in kind that makes pods. Raises Malformed."""
    template = pod_template(obj)
    if template is not obj and (astray := obj["spec"].keys() & {"nodeSelector", "tolerations", "affinity"}):
        raise Malformed(f"spec.{min(astray)} belongs in the pod template's spec")
    require(template["spec"], POD)
    spec = read_pod_spec(template["spec"])
    labels = {key: str(value) for key, value in dig(template, "metadata", "labels", default={}).items()}
    if not dig(obj, "spec", "selector", "matchLabels", default={}).items() <= labels.items():
        raise Malformed("its selector does not match its template's labels")
    lifetime, requests = _lifetime(obj["kind"], spec), effective_requests(spec)

    tolerations = [PodToleration.of(entry) for entry in spec.get("tolerations", ())]
    if lifetime is Lifetime.DAEMON:
        tolerations += _DAEMON_TOLERATIONS
        if spec.get("hostNetwork"):
            tolerations.append(_HOST_NETWORK_TOLERATION)
    selector = _term({"matchLabels": spec.get("nodeSelector", {})})
    if node := spec.get("nodeName"):
        # The scheduler is skipped, and the kubelet minds only NoExecute.
        selector += (Requirement(NODE_NAME, "In", (node,)),)
        tolerations.append(PodToleration(operator="Exists", effect="NoSchedule"))
    terms = dig(spec, "affinity", "nodeAffinity", _REQUIRED, "nodeSelectorTerms")
    containers = (*spec.get("initContainers", ()), *spec["containers"])

    return Pod(
        name=name_of(obj),
        namespace=namespace_of(obj),
        labels=labels,
        lifetime=lifetime,
        replicas=_replicas(obj),
        constraints=Constraints(
            selector, None if terms is None else tuple(map(_term, terms)), tuple(tolerations)
        ),
        requests=requests,
        largest_requests=largest_requests(spec),
        ports=frozenset(host_ports(spec)),
        anti_affinity=frozenset(_anti_affinity(spec, namespace_of(obj))),
        images=tuple(dict.fromkeys(c["image"] for c in containers if "image" in c)),
        claims=tuple(spec.get("resourceClaims", ())),
        user=dig(
            spec["containers"][0],
            "securityContext",
            "runAsUser",
            default=dig(spec, "securityContext", "runAsUser"),
        ),
        runtime_class=spec.get("runtimeClassName"),
        unmodelled=tuple(_unmodelled(obj, spec)),
        batch=batch,
        alone=alone,
        essential=essential,
    )


def _lifetime(kind: str, spec: PodSpec) -> Lifetime:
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


def _term(selector: Selector) -> Term:
    expressions = (*selector.get("matchExpressions", ()), *selector.get("matchFields", ()))
    return (
        *(Requirement(key, "In", (value,)) for key, value in selector.get("matchLabels", {}).items()),
        *(Requirement(e["key"], e["operator"], tuple(e.get("values", ()))) for e in expressions),
    )


def _is_one_per_node(term: PodTerm) -> bool:
    refined = term.get("namespaceSelector") or term.get("matchLabelKeys") or term.get("mismatchLabelKeys")
    return term["topologyKey"] == HOSTNAME and not refined


def _anti_affinity(spec: PodSpec, namespace: str) -> Iterator[AntiAffinityTerm]:
    for term in dig(spec, "affinity", "podAntiAffinity", _REQUIRED, default=()):
        if _is_one_per_node(term) and "labelSelector" in term:
            namespaces = () if "namespaceSelector" in term else term.get("namespaces") or [namespace]
            yield AntiAffinityTerm(frozenset(namespaces), _term(term["labelSelector"]))


def _unmodelled(obj: Json, spec: PodSpec) -> Iterator[str]:
    volumes = [volume for volume in spec.get("volumes", ()) if volume.keys() - _LOCAL_VOLUMES]
    if volumes or dig(obj, "spec", "volumeClaimTemplates"):
        yield "persistent volumes"
    for term in dig(spec, "affinity", "podAffinity", _REQUIRED, default=()):
        yield f"pod affinity on {term['topologyKey']}"
    for term in dig(spec, "affinity", "podAntiAffinity", _REQUIRED, default=()):
        if not _is_one_per_node(term):
            yield f"pod anti-affinity on {term['topologyKey']}"
    for spread in spec.get("topologySpreadConstraints", ()):
        if spread.get("whenUnsatisfiable") != "ScheduleAnyway":
            yield f"topology spread on {spread.get('topologyKey')}"
    if (scheduler := spec.get("schedulerName")) not in (None, "", "default-scheduler"):
        yield f"the scheduler {scheduler}"
    if spec.get("schedulingGates"):
        yield "scheduling gates"
