"""One taint at a time, as `kubectl taint` does it, so that other people's taints are never touched.

A node's taints are one list with no owners. An annotation, written in the same update, says which are ours.
"""

import time

from ..kube.objects import Json, dig
from ..kube.taints import Taint
from .client import Cluster, ClusterError
from .nodes import taints_of

OWNED = "hardpoint.dev/taints"
_ATTEMPTS = 20


def owned_slots(node: Json) -> set[str]:
    return set(dig(node, "metadata", "annotations", OWNED, default="").split())


def taint_patch(node: Json, taint: Taint, *, present: bool) -> Json | None:
    """The merge patch that adds or removes our `taint`, or None if there is nothing of ours to change."""
    entries, owned = dig(node, "spec", "taints", default=[]), owned_slots(node)
    holder = next((other for other in taints_of(node) if other.slot == taint.slot), None)
    if taint.slot not in owned and (holder or not present):
        if present and holder != taint:
            raise ClusterError(f"{node['metadata']['name']} has someone else's taint {holder}", 422)
        return None
    others = [entry for entry in entries if Taint.of(entry).slot != taint.slot]
    owned = owned | {taint.slot} if present else owned - {taint.slot}
    metadata = {
        "resourceVersion": node["metadata"]["resourceVersion"],
        "annotations": {OWNED: " ".join(sorted(owned)) or None},
    }
    return {"metadata": metadata, "spec": {"taints": [*others, taint.manifest()] if present else others}}


def set_taint(cluster: Cluster, name: str, taint: Taint, *, present: bool) -> None:
    for attempt in range(1, _ATTEMPTS + 1):
        node = cluster.get(f"/api/v1/nodes/{name}")
        if node is None:
            if present:
                raise ClusterError(f"there is no node {name}", 404)
            return
        try:
            if patch := taint_patch(node, taint, present=present):
                cluster.send("PATCH", f"/api/v1/nodes/{name}", patch)
            return
        except ClusterError as cause:
            if cause.status != 409 or attempt == _ATTEMPTS:
                raise
            time.sleep(0.05 * attempt)
