"""A cluster that someone else made."""

from collections.abc import Iterable, Iterator

from ....kube.objects import Json
from ....spec.cluster import ExistingCluster
from ....spec.findings import Finding, listed, unchecked, warning
from ...model.bundle import Bundle
from ...model.context import PlanContext
from ...model.inventory import PoolInventory
from ...model.pool import ResolvedPool
from ..azure import AzureNodes
from .marks import marked_pool

_AKS_ONLY = (
    "os_sku",
    "os_disk_type",
    "os_disk_size_gb",
    "encryption_at_host",
    "spot_max_price",
    "eviction_policy",
    "max_surge",
    "tags",
    "properties",
)


class Existing(AzureNodes):
    settings: ExistingCluster

    @property
    def tolerates_devices(self) -> bool:
        return self.settings.extended_resource_toleration

    def marks(self, pool: ResolvedPool) -> bool:
        return bool(pool.spec.nodes)

    def bundles(self, context: PlanContext, inventory: PoolInventory) -> Iterable[Bundle]:
        return map(marked_pool, context.pools.values())

    def findings(self, context: PlanContext) -> Iterator[Finding]:
        for pool in context.pools.values():
            if keys := pool.spec.was_set(*_AKS_ONLY):
                message = f"{listed(keys)} shape only the pools that Hardpoint creates on AKS"
                yield warning("unused-setting", f"{pool.path}.{keys[0]}", message, "remove them")
        if unmarked := [pool.name for pool in context.pools.values() if not self.marks(pool)]:
            message = f"the nodes of {listed(unmarked)} must carry their pool's labels and taints already"
            fix = "`pulumi preview` checks that they do; list them under nodes to have Hardpoint mark them"
            yield unchecked("unmarked-nodes", f"pools.{unmarked[0]}", message, fix)

    def identity(self, context: PlanContext) -> Json:
        return {"context": self.settings.context}
