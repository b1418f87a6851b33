"""A node's labels: whose they are, whether they are still there, and taking them off."""

from collections.abc import Mapping
from dataclasses import replace

from ..kube.objects import Json, annotated, dig, labels_of, manifest, merged, name_of
from ..kube.taints import Taint
from ..plan.addons import ADDONS
from ..plan.model.bundle import NODE_PATCH, TAINT, Bundle, Resource
from ..plan.model.labels import DOMAIN, MANAGER, STACK
from .client import Cluster
from .nodes import taints_of

_MARKED_AT = f"{DOMAIN}/marked-at"


def owner_of(obj: Json) -> str | None:
    owner: str | None = dig(obj, "metadata", "annotations", STACK)
    return owner


def remarked(bundle: Bundle, nodes: Mapping[str, Json]) -> Bundle:
    """`bundle`, with inputs that change whenever a node lacks its marks, so that a plain `up` restores them.

    The stamp is kept on the node. While the marks are whole it is sent back as it is, which is no change.
    """
    unmarked = {_node_of(r) for r in bundle.resources if _is_lacking(r, nodes)}

    def stamped(resource: Resource) -> Resource:
        if resource.type not in (NODE_PATCH, TAINT) or not (node := nodes.get(_node_of(resource))):
            return resource
        stamp = dig(node, "metadata", "annotations", _MARKED_AT)
        if not stamp or name_of(node) in unmarked:
            stamp = node["metadata"]["resourceVersion"]
        if resource.type == TAINT:
            return replace(resource, inputs=resource.inputs | {"stamp": stamp})
        forced = {"pulumi.com/patchForce": "true"} if _may_force(labels_of(resource.inputs), node) else {}
        return replace(resource, inputs=annotated(resource.inputs, {_MARKED_AT: stamp} | forced))

    return replace(bundle, resources=[stamped(resource) for resource in bundle.resources])


def _may_force(wanted: Mapping[str, str], node: Json) -> bool:
    """Forcing a patch takes all its labels, so it is done only if no other would be taken from anyone."""
    yielding = {label for addon in ADDONS for label in addon.takes_over}
    theirs = {
        key.removeprefix("f:")
        for entry in node["metadata"].get("managedFields", ())
        if entry["manager"] != MANAGER
        for key in dig(entry, "fieldsV1", "f:metadata", "f:labels", default={})
    }
    contested = {key for key in wanted.keys() & theirs if labels_of(node).get(key) != wanted[key]}
    return bool(yielding & wanted.keys()) and contested <= yielding


def _node_of(resource: Resource) -> str:
    return resource.inputs.get("node") or name_of(resource.inputs)


def _is_lacking(resource: Resource, nodes: Mapping[str, Json]) -> bool:
    node = nodes.get(_node_of(resource), {})
    if resource.type == TAINT:
        return Taint.of(resource.inputs) not in taints_of(node)
    return resource.type == NODE_PATCH and not labels_of(resource.inputs).items() <= labels_of(node).items()


def unmark(cluster: Cluster, name: str, stack: str) -> None:
    """Gives up all that our patch holds on a node, unless it has left or is another stack's by now."""
    path = f"/api/v1/nodes/{name}"
    if (node := cluster.get(path)) and owner_of(node) in (stack, None):
        # With its uid, this fails instead of creating the node, should it leave just now.
        empty = merged(manifest("v1", "Node", name), {"metadata": {"uid": node["metadata"]["uid"]}})
        cluster.send("APPLY", f"{path}?fieldManager={MANAGER}", empty)


def remove_ghost(cluster: Cluster, name: str) -> None:
    """A ghost is a Node that nothing but our patch has ever described."""
    path = f"/api/v1/nodes/{name}"
    if (node := cluster.get(path)) and not dig(node, "status", "allocatable") and not labels_of(node):
        cluster.send("DELETE", path, {"preconditions": {"uid": node["metadata"]["uid"]}})
