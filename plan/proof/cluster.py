"""The cluster as the proof sees it: nodes, everyone else's pods, and the objects that pods may name."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ...hardware.storage import DISKS, LOCAL, SHARES
from ...kube.names import HOSTNAME, version_of
from ...kube.objects import Json, dig, labels_of, manifest, name_of
from ...kube.quantity import UNIT, amounts
from ...placement.nodes import NodeGroup
from ...placement.pods import Pod, pod_of
from ...placement.selectors import AT_RUN_TIME, node_affinity_of
from ...placement.surroundings import Driver, Surroundings
from ...spec.pools import Load
from ..model.context import PlanContext
from ..model.inventory import PoolInventory
from ..model.resolved import LiveCluster

DRIVERS = {name: Driver(attaches=True, regional=word) for name, word in DISKS.items()}
DRIVERS |= dict.fromkeys(SHARES, Driver(attaches=False))
DRIVERS |= dict.fromkeys(LOCAL, Driver(attaches=False, is_local=True))


def nodes_of(context: PlanContext, inventory: PoolInventory, pods: Sequence[Pod]) -> list[NodeGroup]:
    """The plainest come first, so that pods leave devices to those that need them. Then the tainted."""
    live, groups = context.resolved.live, []
    keys = _topology_keys(context, live, pods) if live else set()
    for name, nodes in inventory.nodes.items():
        pool = context.pools[name]
        nodes = replace(
            nodes,
            allocatable={**context.cloud.limits(pool), **nodes.allocatable},
            likely=context.cloud.likely(pool),
        )
        groups.append(_with_members(nodes, live.nodes.get(name, ()), keys) if live else nodes)
    return sorted(groups, key=lambda g: (len(inventory.devices(g.pool)), not g.taints, len(g.labels)))


def _topology_keys(context: PlanContext, live: LiveCluster, pods: Sequence[Pod]) -> set[str]:
    """Only these labels are taken from real nodes. Others may be about to change."""
    of_pods = (key for pod in pods for key in pod.topology_keys)
    volumes = (dig(obj, "spec", "nodeAffinity", "required", default={}) for obj in live.objects)
    of_volumes = (r.key for required in volumes for term in node_affinity_of(required) for r in term)
    of_classes = (
        expression["key"]
        for obj in live.objects
        for term in obj.get("allowedTopologies", ())
        for expression in term.get("matchLabelExpressions", ())
    )
    return {HOSTNAME, *context.cloud.zone_keys, *of_pods, *of_volumes, *of_classes}


def _with_members(nodes: NodeGroup, members: Sequence[Json], keys: set[str]) -> NodeGroup:
    unsettled = {key for key in keys if nodes.labels.get(key, AT_RUN_TIME) == AT_RUN_TIME}
    seen = {
        name_of(n): {key: value for key, value in labels_of(n).items() if key in unsettled} for n in members
    }
    names = nodes.names or sorted(seen)[: nodes.most]
    labels = {name: {**nodes.node_labels.get(name, {}), **seen.get(name, {})} for name in names}
    return replace(nodes, names=names, node_labels=labels, present=max(nodes.present, len(names)))


def residents_of(context: PlanContext) -> list[Pod]:
    if live := context.resolved.live:
        return list(map(pod_of, live.pods))
    return [_recorded(node, load) for pool in context.pools.values() for node, load in pool.spec.load.items()]


def _recorded(node: str, load: Load) -> Pod:
    pod = pod_of(manifest("v1", "Pod", f"the load of {node}", spec={"nodeName": node, "containers": [{}]}))
    return replace(
        pod, namespace="", requests=amounts(load.requests) | {"pods": load.pods * UNIT}, estimated=True
    )


def cloud_pods(context: PlanContext) -> list[Pod]:
    """On a cluster that exists, they are among the residents."""
    own = () if context.resolved.live else context.cloud.own_pods()
    return [replace(pod_of(obj), estimated=True) for obj in own]


def surroundings_of(context: PlanContext, objects: Iterable[Json]) -> Surroundings:
    live = context.resolved.live
    return Surroundings(
        [*(live.objects if live else context.cloud.objects(context)), *objects],
        minor=version_of(context.cloud.version)[1],
        tolerate_devices=context.cloud.tolerates_devices,
        surveyed=bool(live and live.is_whole),
        drivers=DRIVERS,
    )
