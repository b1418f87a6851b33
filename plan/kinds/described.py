"""From the description of a kind to the pods that its objects make."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from ...kube.objects import (
    Json,
    annotated,
    controller,
    dig,
    filled,
    images_in,
    labels_of,
    merged,
    name_of,
    namespace_of,
    pod_specs_in,
    without_nulls,
)
from ...kube.schema import METADATA, PLACEMENT, POD, RESOURCES, Malformed, Shape, require
from ...placement.pods import Migration
from ...spec.kinds import Kind, KindPods
from ..model.bundle import identity
from ..model.kinds import TOGETHER, VERBATIM, CustomKind, Peers
from .expressions import evaluate

_PATH = re.compile(r"\w+(\.\w+)*")
_POD_FIELDS = (
    *("affinity", "nodeName", "nodeSelector", "schedulerName", "schedulingGates", "tolerations"),
    *("topologySpreadConstraints", "priorityClassName", "runtimeClassName", "serviceAccountName"),
    *("containers", "initContainers", "resourceClaims", "volumes"),
    *("hostIPC", "hostNetwork", "hostPID", "securityContext"),
)
_CONTAINER_FIELDS = ("name", "image", "resources", "securityContext")


def custom_kind(description: Kind) -> CustomKind:
    def make(obj: Json, peers: Peers) -> list[Json]:
        return [_controller(pods, document, peers) for pods, document in _sets(description, obj, peers)]

    def migration(obj: Json, peers: Peers) -> Migration | None:
        reason = evaluate(description.undrainable, obj, peers)
        return Migration(str(reason), "change that in its object") if reason else None

    return CustomKind(
        migration=migration,
        make=make,
        is_described=True,
        pod_specs=partial(_pod_specs, description),
        images=lambda obj: [image for made in make(obj, {}) for image in images_in(made)],
        unknown=lambda obj, peers: str(evaluate(description.unknown, obj, peers) or ""),
    )


def _sets(description: Kind, obj: Json, peers: Peers) -> Iterator[tuple[KindPods, Json]]:
    """Each set of pods, and what its expressions read: the object, with the `item` and `key` of `each`."""
    for pods in description.pods:
        documents = [obj]
        if pods.each:
            found = evaluate(pods.each, obj, peers) or []
            if not isinstance(found, dict | list):
                raise Malformed(f"{pods.each} must be a list or a map")
            entries = found.items() if isinstance(found, dict) else enumerate(found)
            documents = [obj | {"key": key, "item": item} for key, item in entries]
        for document in documents:
            # In JMESPath an empty map is false, but `transformer: {}` is there.
            if not pods.when or evaluate(pods.when, document, peers) not in (None, False):
                yield pods, document


def _controller(pods: KindPods, document: Json, peers: Peers) -> Json:
    def read(expression: str | None, shape: Shape, default: Any) -> Any:
        found = without_nulls(evaluate(expression, document, peers))
        if found is None:
            return default
        require(found, shape, str(expression))
        return found

    template = read(pods.template, {"metadata": METADATA, "spec": POD}, {})
    fields = read(pods.pod_spec, PLACEMENT | {"containers": [dict], "volumes": [dict]}, {})
    spec = template.get("spec", {}) | {key: fields[key] for key in _POD_FIELDS if key in fields}
    own = [{key: c[key] for key in _CONTAINER_FIELDS if key in c} for c in read(pods.containers, [dict], [])]
    first, *others = _by_name([*own, *spec.get("containers", ())]) or [{"name": "main"}]
    first |= filled(image=read(pods.image, str, None), resources=read(pods.resources, RESOURCES, None))
    claims = [
        {"name": f"claim-{index}", "ephemeral": {"volumeClaimTemplate": {"spec": claim}}}
        for index, claim in enumerate(read(pods.claims, [dict], []))
    ]
    spec |= filled(containers=[first, *others], volumes=[*spec.get("volumes", ()), *claims])
    spec["restartPolicy"] = "Never" if pods.job else "Always"

    entry = dig(document, "item", "name") or dig(document, "item", "groupName") or document.get("key")
    name = "-".join(str(part).lower() for part in (name_of(document), pods.role, entry) if part is not None)
    labels = labels_of(template) | read(pods.labels, dict, {})
    replicas = read(pods.replicas, int, 1)
    made = controller(
        "Job" if pods.job else "Deployment",
        name,
        namespace_of(document),
        spec,
        labels,
        **{"parallelism" if pods.job else "replicas": replicas},
    )
    is_whole = bool(template) and not own
    return annotated(made, filled(**{TOGETHER: identity(document), VERBATIM: "true" if is_whole else None}))


def _by_name(containers: Iterable[Json]) -> list[Json]:
    named: dict[str, Json] = {}
    for index, container in enumerate(containers):
        name = str(container.get("name") or f"container-{index}")
        named[name] = merged(named.get(name, {}), container, {"name": name})
    return list(named.values())


def _pod_specs(description: Kind, obj: Json) -> list[Json]:
    """The maps in `obj` that take a nodeSelector and tolerations, made if need be."""
    found = {id(spec): spec for spec in pod_specs_in(obj)}
    for pods, document in _sets(description, obj, {}):
        home = pods.placement or pods.pod_spec or f"{pods.template}.spec"
        if not (pods.placement or pods.pod_spec or pods.template) or not _PATH.fullmatch(home):
            continue
        for key in home.split("."):
            document = document.setdefault(key, {})
            require(document, dict, home)
        require(document, PLACEMENT, home)
        found[id(document)] = document
    return list(found.values())
