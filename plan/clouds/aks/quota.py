"""The vCPU quota and regional availability that a stack relies on, which only Azure can confirm."""

import math
from collections import Counter
from collections.abc import Iterator

from ....kube.quantity import UNIT
from ....spec.findings import Finding, listed, unchecked
from ...model.context import PlanContext
from ...model.pool import ResolvedPool
from .pools import DEFAULT_SURGE, settings_of


def surge_nodes(pool: ResolvedPool) -> int:
    surge = pool.spec.max_surge or DEFAULT_SURGE
    return (
        0 if pool.spec.spot else math.ceil(pool.most * int(surge[:-1]) / 100) if "%" in surge else int(surge)
    )


def quota_family(pool: ResolvedPool) -> str:
    return "spot" if pool.spec.spot else pool.size.family if pool.size else f"the family of {pool.size_name}"


def quota_findings(context: PlanContext) -> Iterator[Finding]:
    cores: Counter[str] = Counter()
    surge: Counter[str] = Counter()
    for pool in context.pools.values():
        cores[quota_family(pool)] += pool.hardware.cpu // UNIT * pool.most
        surge[quota_family(pool)] += pool.hardware.cpu // UNIT * surge_nodes(pool)
    location = settings_of(context).location
    lines = [
        f"{family}: {count} vCPUs" + (f", and {surge[family]} more during upgrades" if surge[family] else "")
        for family, count in sorted(cores.items())
    ]
    message = "\n".join((f"at their largest, the pools need this vCPU quota in {location}", *lines))
    yield unchecked(
        "aks-quota", "pools", message, f"compare with `az vm list-usage --location {location} -o table`"
    )
    sizes = sorted({pool.size_name for pool in context.pools.values() if pool.size_name})
    message = (
        f"regional availability: {location} and its zones may not offer {listed(sizes)} to your subscription"
    )
    yield unchecked(
        "aks-availability",
        "cluster.location",
        message,
        f"see `az vm list-skus --location {location} -o table`",
    )
