"""What Azure would refuse late in a cluster. Source: MicrosoftDocs/azure-aks-docs."""

import math
from collections.abc import Iterator
from datetime import date
from ipaddress import IPv4Network
from itertools import combinations

from ....kube.names import ARCH, BETA, version_of
from ....placement.pods import Lifetime
from ....spec.findings import Finding, error, listed, unchecked, warning
from ...model.context import PlanContext
from ...model.pods import EligiblePools
from .cluster import node_group_name
from .pool_rules import aks_pool_findings
from .pools import azure_name, inline_pool, settings_of
from .properties import property_findings
from .quota import quota_findings

_MOST_POOLS, _MOST_RANGES = 100, 200
_RESERVED_RANGES = tuple(
    map(IPv4Network, ("169.254.0.0/16", "192.0.2.0/24", "172.30.0.0/16", "172.31.0.0/16"))
)
_SUPPORT_ENDS = {
    33: date(2026, 7, 31),
    34: date(2026, 11, 30),
    35: date(2027, 3, 31),
    36: date(2027, 6, 30),
    37: date(2027, 10, 31),
}


def aks_findings(context: PlanContext) -> Iterator[Finding]:
    yield from _system_pools(context)
    yield from _totals(context)
    yield from _networks(context)
    yield from _version(context, context.resolved.today)
    yield from _upkeep(context)
    yield from property_findings(context.stack, settings_of(context))
    for pool in context.pools.values():
        yield from aks_pool_findings(pool)
    yield from quota_findings(context)


def _system_pools(context: PlanContext) -> Iterator[Finding]:
    inline, named = inline_pool(context), settings_of(context).system_pool
    system = [name for name, pool in context.pools.items() if pool.spec.role == "system"]
    if not system:
        yield error("aks-system-pool", "pools", "AKS needs a system pool", "add a pool with role: system")
    elif not inline:
        problem = (
            f"{named} is not a system pool"
            if named
            else "one system pool must be the cluster's own, for good"
        )
        yield error(
            "aks-system-pool", "cluster.systemPool", problem, f"set systemPool to {listed(system, last='or')}"
        )
    taken: dict[str, str] = {}
    for pool in context.pools.values():
        name = azure_name(context, pool, inline=pool is inline)
        if (other := taken.setdefault(name, pool.name)) != pool.name:
            yield error(
                "aks-limit", pool.path, f"{pool.name} and {other} would both be {name} on Azure", "rename one"
            )


def _totals(context: PlanContext) -> Iterator[Finding]:
    cluster = settings_of(context)
    nodes, most = sum(pool.most for pool in context.pools.values()), 1000 if cluster.tier == "Free" else 5000
    if len(context.pools) > _MOST_POOLS:
        yield error(
            "aks-limit", "pools", f"AKS allows {_MOST_POOLS} pools, not {len(context.pools)}", "merge pools"
        )
    if nodes > most:
        message = f"the pools reach {nodes} nodes, and the {cluster.tier} tier allows {most}"
        yield error("aks-limit", "pools", message, "lower the counts, or use a paid tier")
    pods = IPv4Network(cluster.pod_cidr)
    if nodes > (room := pods.num_addresses // 256):
        message = f"each node takes a /24, so podCidr {pods} holds {room} nodes, and the pools reach {nodes}"
        fix = f"use a podCidr of /{24 - math.ceil(math.log2(nodes))} or wider, before the cluster exists"
        yield error("aks-network", "cluster.podCidr", message, fix)
    if len(group := node_group_name(context)) > 63:
        message = (
            f"the node resource group {group} is over 63 characters, which has broken overlay networking"
        )
        yield warning("aks-advice", "cluster.name", message, f"shorten name by {len(group) - 63} characters")
    if cluster.create_resource_group and not cluster.resource_group:
        yield warning(
            "unused-setting",
            "cluster.createResourceGroup",
            "no resourceGroup is named",
            "name one, or remove this",
        )


def _networks(context: PlanContext) -> Iterator[Finding]:
    cluster = settings_of(context)
    written = {
        "podCidr": cluster.pod_cidr,
        "serviceCidr": cluster.service_cidr,
        "vnetCidr": cluster.vnet_cidr,
    }
    ranges = {key: IPv4Network(text) for key, text in written.items() if text}
    for key, network in ranges.items():
        for reserved in filter(network.overlaps, _RESERVED_RANGES):
            yield error(
                "aks-network",
                f"cluster.{key}",
                f"{key} {network} overlaps {reserved}, which AKS reserves",
                "choose another range",
            )
    if not cluster.subnet_id:
        ranges = {"the network that AKS makes,": IPv4Network("10.224.0.0/12")} | ranges
    for (one, first), (key, second) in combinations(ranges.items(), 2):
        if first.overlaps(second):
            yield error(
                "aks-network",
                f"cluster.{key}",
                f"{key} {second} overlaps {one} {first}",
                "choose ranges that are apart",
            )
    if not 12 < ranges["serviceCidr"].prefixlen <= 28:
        yield error(
            "aks-network",
            "cluster.serviceCidr",
            "serviceCidr must be smaller than a /12, and hold its DNS address",
            "use /13 to /28",
        )
    if cluster.subnet_id and not cluster.vnet_cidr:
        message = (
            f"your network must not overlap serviceCidr {cluster.service_cidr} or podCidr {cluster.pod_cidr}"
        )
        yield unchecked("not-known-offline", "cluster.subnetId", message, "set vnetCidr to have it checked")
    if cluster.outbound_type != "loadBalancer" and bool(
        cluster.subnet_id
    ) != cluster.outbound_type.startswith("user"):
        message = (
            f"{cluster.outbound_type} needs "
            f"{'a network that AKS makes' if cluster.subnet_id else 'a subnet of your own'}"
        )
        yield error("aks-network", "cluster.outboundType", message, "change outboundType or subnetId")
    if cluster.private_api_server and cluster.authorized_ip_ranges:
        yield error(
            "aks-network",
            "cluster.authorizedIpRanges",
            "a private API server takes no authorized ranges",
            "remove one of the two",
        )
    if len(cluster.authorized_ip_ranges) > _MOST_RANGES:
        yield error(
            "aks-limit",
            "cluster.authorizedIpRanges",
            f"AKS allows {_MOST_RANGES} authorized ranges",
            "merge ranges",
        )


def _version(context: PlanContext, today: date) -> Iterator[Finding]:
    version, path = context.stack.cluster.kubernetes_version, "cluster.kubernetesVersion"
    _, minor, *patch = version_of(version)
    if minor > max(_SUPPORT_ENDS):
        yield warning(
            "unknown-fact",
            path,
            f"Hardpoint does not know that AKS offers {version}",
            "see `az aks get-versions`",
        )
    elif _SUPPORT_ENDS.get(minor, date.min) < today:
        yield warning(
            "unsupported-version",
            path,
            f"standard support for {version} on AKS has ended",
            "upgrade, one minor version at a time",
        )
    if patch:
        message = (
            f"once the cluster is patched past {version}, sending it again is a downgrade, "
            "which Azure refuses"
        )
        yield warning("aks-advice", path, message, f'write "1.{minor}"')


def _upkeep(context: PlanContext) -> Iterator[Finding]:
    cluster = settings_of(context)
    if cluster.upgrade_channel in ("stable", "rapid"):
        message = (
            f"on the {cluster.upgrade_channel} channel AKS changes the minor version, "
            "and `up` is refused until the stack follows"
        )
        yield warning("aks-advice", "cluster.upgradeChannel", message, "use patch")
    if cluster.upgrade_channel == "node-image" and cluster.node_os_channel != "NodeImage":
        message = "the node-image channel goes only with nodeOsChannel: NodeImage"
        yield error("conflicting-settings", "cluster.upgradeChannel", message, "use nodeOsChannel alone")
    if cluster.upgrade_window and cluster.upgrade_channel == "none":
        message = "AKS makes no upgrades of its own to keep to this window"
        yield warning(
            "unused-setting", "cluster.upgradeWindow", message, "set upgradeChannel, or use nodeOsWindow"
        )
    hosts = [pool.name for pool in context.pools.values() if pool.runs_vms]
    if hosts and cluster.node_os_channel in ("NodeImage", "SecurityPatch") and not cluster.node_os_window:
        message = (
            "AKS drains and reimages nodes about weekly, at any hour, "
            f"which evicts the VMs on {listed(hosts)}"
        )
        yield warning("aks-advice", "cluster.nodeOsChannel", message, "set nodeOsWindow")


def waking_findings(context: PlanContext, eligible: EligiblePools) -> Iterator[Finding]:
    """Up to 1.35.1 the autoscaler takes every empty pool for amd64: kubernetes/autoscaler#9322."""
    pools, constraints = [context.pools[name] for name in eligible.pools], eligible.pod.constraints
    if not pools or any(pool.present for pool in pools) or version_of(context.cloud.version) >= (1, 36):
        return
    as_amd64 = dict.fromkeys((ARCH, BETA[ARCH]), "amd64")
    if eligible.pod.lifetime is not Lifetime.DAEMON and all(
        any(r.key in as_amd64 and not r.met_by(as_amd64) for r in (*constraints.selector, *term))
        for term in constraints.affinity or [()]
    ):
        message = (
            f"{eligible.pod.name} selects its architecture, "
            f"and the autoscaler takes the empty pool {listed(eligible.pools)} for amd64, "
            "so it may never wake"
        )
        yield warning(
            "scale-from-zero", eligible.planned.subject, message, "select with pool alone, or keep one node"
        )
