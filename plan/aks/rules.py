"""What Azure would refuse late, or accept and get wrong. Source: MicrosoftDocs/azure-aks-docs."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from datetime import date
from ipaddress import IPv4Network
from itertools import combinations

from ...hardware.vm_sizes import VmSize
from ...kube.names import is_under, version_of
from ...kube.quantity import GI, UNIT
from ...spec.findings import Finding, error, listed, unchecked, warning
from ..labels import SPOT
from ..pool_rules import another_size
from ..shapes import Shape
from ..site import Site
from .cluster import node_group_name
from .nodes import DOMAIN
from .pools import DEFAULT_SURGE, azure_name, inline_pool, settings_of

_MOST_POOLS, _MOST_IN_POOL, _MOST_RANGES = 100, 1000, 200
_RESERVED_RANGES = tuple(
    map(IPv4Network, ("169.254.0.0/16", "192.0.2.0/24", "172.30.0.0/16", "172.31.0.0/16"))
)
_RESERVED_LABELS = ("agentpool", "accelerator", "storageprofile", "storagetier")
_REFUSED_SIZES = re.compile(r"(?i)Standard_(A0|A1|A1_v2|B1s|B1ms|F1|F1s)|Basic_A\d+")
_UNSUPPORTED_GPUS = re.compile(r"Standard_(NV\d+as_v4|NC\d+r?s_v3)")
_SUPPORT_ENDS = {
    33: date(2026, 7, 31),
    34: date(2026, 11, 30),
    35: date(2027, 3, 31),
    36: date(2027, 6, 30),
    37: date(2027, 10, 31),
}


def aks_findings(site: Site, today: date) -> Iterator[Finding]:
    yield from _system_pools(site)
    yield from _totals(site)
    yield from _networks(site)
    yield from _version(site, today)
    for pool in site.pools.values():
        for rule in (_size, _counts, _marks, _spot, _node_image):
            yield from rule(pool)
    yield from _quota(site)


def surge_nodes(pool: Shape) -> int:
    surge = pool.spec.max_surge or DEFAULT_SURGE
    return (
        0 if pool.spec.spot else math.ceil(pool.most * int(surge[:-1]) / 100) if "%" in surge else int(surge)
    )


def quota_family(pool: Shape) -> str:
    return "spot" if pool.spec.spot else pool.size.family if pool.size else f"the family of {pool.size_name}"


def _system_pools(site: Site) -> Iterator[Finding]:
    inline, named = inline_pool(site), settings_of(site).system_pool
    system = [name for name, pool in site.pools.items() if pool.spec.role == "system"]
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
    for pool in site.pools.values():
        name = azure_name(site, pool, inline=pool is inline)
        if (other := taken.setdefault(name, pool.name)) != pool.name:
            yield error(
                "aks-limit", pool.path, f"{pool.name} and {other} would both be {name} on Azure", "rename one"
            )


def _totals(site: Site) -> Iterator[Finding]:
    cluster = settings_of(site)
    nodes, most = sum(pool.most for pool in site.pools.values()), 1000 if cluster.tier == "Free" else 5000
    if len(site.pools) > _MOST_POOLS:
        yield error(
            "aks-limit", "pools", f"AKS allows {_MOST_POOLS} pools, not {len(site.pools)}", "merge pools"
        )
    if nodes > most:
        message = f"the pools reach {nodes} nodes, and the {cluster.tier} tier allows {most}"
        yield error("aks-limit", "pools", message, "lower the counts, or use a paid tier")
    pods = IPv4Network(cluster.pod_cidr)
    if nodes > (room := pods.num_addresses // 256):
        message = f"each node takes a /24, so podCidr {pods} holds {room} nodes, and the pools reach {nodes}"
        fix = f"use a podCidr of /{24 - math.ceil(math.log2(nodes))} or wider, before the cluster exists"
        yield error("aks-network", "cluster.podCidr", message, fix)
    if len(group := node_group_name(site)) > 63:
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


def _networks(site: Site) -> Iterator[Finding]:
    cluster = settings_of(site)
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


def _version(site: Site, today: date) -> Iterator[Finding]:
    version, path = site.stack.cluster.kubernetes_version, "cluster.kubernetesVersion"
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


def _size(pool: Shape) -> Iterator[Finding]:
    if not pool.size_name:
        yield error(
            "missing-key",
            f"{pool.path}.vmSize",
            "a pool on AKS needs a vmSize",
            "add vmSize; machine only describes it",
        )
        return
    system, name, path = pool.spec.role == "system", pool.size_name, f"{pool.path}.vmSize"
    cpus, gib = pool.hardware.cpu // UNIT, pool.hardware.memory / GI

    def roomy(size: VmSize) -> bool:
        return size.cpus >= 2 + 2 * system and size.memory_gib >= 4 and not size.name.startswith("Standard_B")

    def fix() -> str:
        return another_size(pool, roomy, "use a larger size")

    if _REFUSED_SIZES.fullmatch(name):
        yield error(
            "aks-size", path, f"AKS refuses {name}: it is too small, at {cpus} vCPU and {gib:g} GiB", fix()
        )
    elif system and (cpus < 2 or gib < 4):
        yield error(
            "aks-system-pool",
            path,
            f"a system pool needs 2 vCPUs and 4 GiB, and {name} has {cpus} and {gib:g}",
            fix(),
        )
    elif system and (cpus < 4 or name.startswith("Standard_B")):
        yield warning(
            "aks-advice",
            path,
            f"Azure advises 4 vCPUs and no B-series for a system pool, and this is {name}",
            fix(),
        )
    elif cpus < 2 or gib < 2:
        yield warning("aks-advice", path, f"AKS may refuse {name}, which has under 2 vCPUs or 2 GiB", fix())
    if _UNSUPPORTED_GPUS.fullmatch(name):
        yield warning(
            "aks-advice", path, f"{name} is retired, or unsupported on AKS", "use a current GPU size"
        )
    if pool.spec.os_disk_type == "Ephemeral":
        message = f"an ephemeral OS disk fails unless {name} has enough local disk"
        yield warning(
            "aks-advice",
            f"{pool.path}.osDiskType",
            message,
            "leave osDiskType out: it is then ephemeral where it fits",
        )


def _counts(pool: Shape) -> Iterator[Finding]:
    spec, system = pool.spec, pool.spec.role == "system"
    path = f"{pool.path}.{'autoscale' if spec.autoscale else 'count'}"
    if spec.nodes:
        yield error(
            "invalid-value", f"{pool.path}.nodes", "AKS names its own nodes", "use count or autoscale"
        )
    if pool.most > _MOST_IN_POOL:
        yield error(
            "aks-limit",
            path,
            f"a pool holds at most {_MOST_IN_POOL} nodes, not {pool.most}",
            "split the pool",
        )
    if system and not pool.present:
        yield error(
            "aks-system-pool", path, "a system pool needs at least 1 node", "raise it to 1, or better 3"
        )
    elif system and pool.present < 2:
        yield warning(
            "aks-advice",
            path,
            "Azure advises at least 2 nodes in a system pool",
            "raise it to 2, or better 3",
        )
    if not 10 <= pool.max_pods <= 250:
        yield error(
            "aks-limit",
            f"{pool.path}.maxPods",
            f"maxPods must be from 10 to 250, not {pool.max_pods}",
            "choose a value in that range",
        )
    elif 0 < pool.max_pods * (pool.present or pool.most) < 30:
        message = f"a pool must hold 30 pods, and maxPods {pool.max_pods} on so few nodes does not"
        yield error(
            "aks-limit",
            f"{pool.path}.maxPods",
            message,
            f"raise maxPods, or keep {math.ceil(30 / pool.max_pods)} nodes",
        )
    if wrong := [zone for zone in spec.zones if zone not in ("1", "2", "3")]:
        yield error(
            "invalid-value", f"{pool.path}.zones", f"{listed(wrong)} is not an Azure zone", "use 1, 2 or 3"
        )


def _marks(pool: Shape) -> Iterator[Finding]:
    for key, value in pool.spec.labels.items():
        allowed = is_under(key, "kubelet.kubernetes.io", "node.kubernetes.io") or key in pool.own_labels
        if key in _RESERVED_LABELS or (is_under(key, DOMAIN, "kubernetes.io", "k8s.io") and not allowed):
            yield error(
                "reserved-label",
                f"{pool.path}.labels.{key}",
                f"AKS refuses the reserved label {key}",
                "use a prefix of your own",
            )
        elif not value:
            yield warning(
                "aks-advice",
                f"{pool.path}.labels.{key}",
                f"AKS has refused empty label values, such as {key}'s",
                "give it a value",
            )
    for taint in pool.taints if pool.spec.role == "system" else ():
        if taint.blocks and taint.key != "CriticalAddonsOnly" and taint != SPOT:
            message = f"a system pool takes only CriticalAddonsOnly and PreferNoSchedule taints, not {taint}"
            yield error(
                "aks-system-pool",
                f"{pool.path}.taints",
                message,
                "use CriticalAddonsOnly=true:NoSchedule, or a user pool",
            )


def _spot(pool: Shape) -> Iterator[Finding]:
    spec, price = pool.spec, pool.spec.spot_max_price
    if spec.spot and spec.role == "system":
        yield error("aks-system-pool", f"{pool.path}.spot", "a system pool cannot be spot", "remove spot")
    for key in () if spec.spot else spec.was_set("spot_max_price", "eviction_policy"):
        yield error(
            "conflicting-settings",
            f"{pool.path}.{key}",
            f"{key} is allowed only on a spot pool",
            "add spot: true, or remove it",
        )
    if price is not None and price != -1 and (price <= 0 or round(price, 5) != price):
        yield error(
            "invalid-value",
            f"{pool.path}.spotMaxPrice",
            f"{price} is not a spot price",
            "use -1, or a positive price with at most 5 decimals",
        )
    if spec.spot and spec.max_surge:
        yield warning("unused-setting", f"{pool.path}.maxSurge", "spot pools do not surge", "remove maxSurge")


def _node_image(pool: Shape) -> Iterator[Finding]:
    spec, azure_linux, path = pool.spec, pool.os_sku.startswith("AzureLinux"), f"{pool.path}.osSku"
    if spec.hypervisor == "mshv":
        if not azure_linux:
            yield error(
                "aks-node-image", path, f"an MSHV pool runs Azure Linux, not {pool.os_sku}", "remove osSku"
            )
        fix = another_size(pool, lambda size: size.gen2 and size.virtualization, "use a Gen2 size")
        if pool.size and pool.size.gen2 is False:
            yield error(
                "aks-size",
                pool.hardware_path,
                f"an MSHV pool needs a Gen2 size, and {pool.size_name} is Gen1",
                fix,
            )
        elif not pool.size or pool.size.gen2 is None:
            yield warning(
                "unknown-fact",
                pool.hardware_path,
                f"no source says whether {pool.size_name} is Gen2, as MSHV needs",
                fix,
            )
    elif azure_linux and (spec.hypervisor or pool.runs_vms):
        yield warning(
            "unknown-fact", path, "it is unconfirmed that Azure Linux nodes have /dev/kvm", "use Ubuntu"
        )
    if azure_linux and pool.hardware.nvlink:
        yield error("aks-node-image", path, f"{pool.size_name} runs Ubuntu only", "remove osSku")


def _quota(site: Site) -> Iterator[Finding]:
    cores: Counter[str] = Counter()
    surge: Counter[str] = Counter()
    for pool in site.pools.values():
        cores[quota_family(pool)] += pool.hardware.cpu // UNIT * pool.most
        surge[quota_family(pool)] += pool.hardware.cpu // UNIT * surge_nodes(pool)
    location = settings_of(site).location
    lines = [
        f"{family}: {count} vCPUs" + (f", and {surge[family]} more during upgrades" if surge[family] else "")
        for family, count in sorted(cores.items())
    ]
    message = "\n".join((f"at their largest, the pools need this vCPU quota in {location}", *lines))
    yield unchecked(
        "aks-quota", "pools", message, f"compare with `az vm list-usage --location {location} -o table`"
    )
    sizes = sorted({pool.size_name for pool in site.pools.values() if pool.size_name})
    message = (
        f"regional availability: {location} and its zones may not offer {listed(sizes)} to your subscription"
    )
    yield unchecked(
        "aks-availability",
        "cluster.location",
        message,
        f"see `az vm list-skus --location {location} -o table`",
    )
