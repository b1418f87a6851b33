"""The part of a pod spec that scheduling reads, so that a malformed one is named, not guessed at."""

from typing import Annotated, Any, Literal, Required

from pydantic import BeforeValidator, Field, TypeAdapter
from typing_extensions import TypedDict

from ..kube import quantity

Amounts = dict[str, Annotated[int, BeforeValidator(lambda value: quantity.parse(str(value)))]]


class Resources(TypedDict, total=False):
    requests: Amounts
    limits: Amounts


class Port(TypedDict, total=False):
    containerPort: int
    hostPort: int
    hostIP: str
    protocol: str


class Container(TypedDict, total=False):
    image: str
    restartPolicy: str
    resources: Resources
    ports: list[Port]
    securityContext: dict[str, Any]


class Expression(TypedDict, total=False):
    key: Required[str]
    operator: Required[Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]]
    values: list[str]


class Selector(TypedDict, total=False):
    matchLabels: dict[str, str]
    matchExpressions: list[Expression]
    matchFields: list[Expression]


class NodeSelector(TypedDict):
    nodeSelectorTerms: list[Selector]


class NodeAffinity(TypedDict, total=False):
    requiredDuringSchedulingIgnoredDuringExecution: NodeSelector


class PodTerm(TypedDict, total=False):
    topologyKey: Required[str]
    labelSelector: Selector
    namespaces: list[str]
    namespaceSelector: Selector
    matchLabelKeys: list[str]
    mismatchLabelKeys: list[str]


class PodAffinity(TypedDict, total=False):
    requiredDuringSchedulingIgnoredDuringExecution: list[PodTerm]


class Affinity(TypedDict, total=False):
    nodeAffinity: NodeAffinity
    podAffinity: PodAffinity
    podAntiAffinity: PodAffinity


class Toleration(TypedDict, total=False):
    key: str
    operator: str
    value: str
    effect: str
    tolerationSeconds: int


class PodSpec(TypedDict, total=False):
    containers: Required[Annotated[list[Container], Field(min_length=1)]]
    initContainers: list[Container]
    resources: Resources
    overhead: Amounts
    nodeName: str
    nodeSelector: dict[str, str]
    affinity: Affinity
    tolerations: list[Toleration]
    hostNetwork: bool
    restartPolicy: str
    runtimeClassName: str
    schedulerName: str
    securityContext: dict[str, Any]
    schedulingGates: list[dict[str, Any]]
    resourceClaims: list[dict[str, str]]
    topologySpreadConstraints: list[dict[str, Any]]
    volumes: list[dict[str, Any]]


_POD_SPEC = TypeAdapter(PodSpec)


def read_pod_spec(spec: Any) -> PodSpec:
    """Raises pydantic's ValidationError. As for the API server, a null is the same as nothing."""
    return _POD_SPEC.validate_python(_without_nulls(spec))


def _without_nulls(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _without_nulls(value) for key, value in tree.items() if value is not None}
    return [_without_nulls(item) for item in tree] if isinstance(tree, list) else tree
