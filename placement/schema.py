"""The part of a pod spec that scheduling reads, so that a malformed one is named, not guessed at."""

from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, Literal, Required

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from ..kube import quantity
from ..kube.objects import without_nulls
from ..kube.schema import Malformed, dotted

Amounts = dict[str, Annotated[int, BeforeValidator(lambda value: quantity.parse(str(value)))]]


@with_config(extra="forbid")
class ResourceFields(TypedDict, total=False):
    requests: Amounts
    limits: Amounts
    claims: list[Any]


class Port(TypedDict, total=False):
    containerPort: int
    hostPort: int
    hostIP: str
    protocol: str


class ContainerFields(TypedDict, total=False):
    image: str
    restartPolicy: str
    resources: ResourceFields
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


class TolerationFields(TypedDict, total=False):
    key: str
    operator: str
    value: str
    effect: str
    tolerationSeconds: int


class PodSpec(TypedDict, total=False):
    containers: Required[Annotated[list[ContainerFields], Field(min_length=1)]]
    initContainers: list[ContainerFields]
    resources: ResourceFields
    overhead: Amounts
    nodeName: str
    nodeSelector: dict[str, str]
    affinity: Affinity
    tolerations: list[TolerationFields]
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


def read_pod_spec(written: Any) -> PodSpec:
    """Raises Malformed for what the API server would refuse or drop. A null is the same as nothing."""
    try:
        spec = _POD_SPEC.validate_python(without_nulls(written))
    except ValidationError as cause:
        first = cause.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        raise Malformed(f"{dotted(first['loc'])} in its pod spec: {problem}") from None
    for key in written.keys() - spec.keys():
        if written[key] is not None and (meant := _misspelt(key)):
            raise Malformed(f"a pod spec has no {key}; did you mean {meant}?")
    for container in (*spec.get("initContainers", ()), *spec["containers"]):
        _check_resources(container.get("resources", {}))
    if any(entry.get("operator") == "Exists" and entry.get("value") for entry in spec.get("tolerations", ())):
        raise Malformed("a toleration with Exists takes no value")
    return spec


@cache
def _misspelt(key: str) -> str | None:
    known = {name.lower(): name for name in PodSpec.__annotations__}
    return next((known[name] for name in get_close_matches(key.lower(), known, 1, 0.9)), None)


def _check_resources(resources: ResourceFields) -> None:
    requests, limits = resources.get("requests", {}), resources.get("limits", {})
    for name, amount in (limits | requests).items():
        if amount > limits.get(name, amount):
            raise Malformed(f"the request for {name} is above its limit")
        if quantity.is_device(name) and (amount != limits.get(name) or amount % quantity.UNIT):
            raise Malformed(f"{name} needs a whole limit, and a request equal to it or none")
