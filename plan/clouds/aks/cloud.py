"""An AKS cluster that Hardpoint creates."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, ClassVar

from ....hardware.vm_prices import PRICED_ON, vm_prices
from ....hardware.vm_sizes import VmSize
from ....kube.names import ZONE
from ....kube.objects import Json, dig
from ....kube.quantity import EPHEMERAL, GI
from ....spec.cluster import AksCluster
from ....spec.findings import Finding
from ....spec.reader import StackFile
from ...model.bundle import Bundle
from ...model.cloud import PoolIdentity
from ...model.context import PlanContext
from ...model.inventory import PoolInventory
from ...model.pods import EligiblePools
from ...model.pool import ResolvedPool
from ..azure import AzureNodes
from .alternatives import serves_alike
from .cluster import azure_bundles, fixed_settings
from .nodes import AGENT_POOL_LABEL, KATA, OVERLAY_MAX_PODS, node_labels, os_release
from .own_pods import ON_EACH_NODE, PER_CLUSTER
from .pools import azure_name, fixed_fields, inline_pool
from .properties import kept_by_azure
from .quota import quota_family, surge_nodes
from .rules import aks_findings, waking_findings
from .sdk import sdk_findings
from .storage import DISK_ZONE, ephemeral_storage, storage_classes

if TYPE_CHECKING:
    from ...model.program import DeclaredPools, Program

_STACK_KEYS = {
    "osSKU": "osSku",
    "osDiskSizeGB": "osDiskSizeGb",
    "availabilityZones": "zones",
    "enableEncryptionAtHost": "encryptionAtHost",
    "vnetSubnetID": "subnetId",
    "workloadRuntime": "hypervisor",
    "gpuProfile": "the GPU driver",
    "scaleSetPriority": "spot",
    "scaleSetEvictionPolicy": "evictionPolicy",
}


class Aks(AzureNodes):
    settings: AksCluster

    max_pods = OVERLAY_MAX_PODS
    version_skew = 2
    virtual_gpus = True
    gpu_runtime = "nvidia-container-runtime"
    # containerd 2 would not start with the newer drop-in that the toolkit writes from its running config.
    # Source: NVIDIA/gpu-operator#2646.
    toolkit_env: ClassVar = {"RUNTIME_CONFIG_SOURCE": "file"}
    key_names = _STACK_KEYS
    zone_keys = (ZONE, DISK_ZONE)
    no_zone = "0"
    scale_from_zero = "Hardpoint sets the autoscaler's tags, but AKS does not document them"
    list_prices = f"Azure's list prices of {PRICED_ON}"
    replacement = "to go ahead, follow the runbook, which starts with protect: false"

    @classmethod
    def declared_in(cls, program: "Program") -> "DeclaredPools | None":
        from .declared import declared_pools

        return declared_pools(program.declarations)

    @property
    def tolerates_devices(self) -> bool:
        return True

    @property
    def registry(self) -> str | None:
        registry = self.settings.registry
        return registry.name if registry and not registry.resource_group else None

    def read(self, source: StackFile) -> Iterable[Finding]:
        return sdk_findings(source.stack, self.settings)

    def price(self, size: VmSize) -> float | None:
        return vm_prices(self.settings.location).get(size.name)

    def alternatives(self, pool: ResolvedPool) -> Iterable[VmSize]:
        return (size for size in self.instance_types().values() if serves_alike(pool, size))

    def limits(self, pool: ResolvedPool) -> dict[str, int]:
        stated = pool.spec.os_disk_size_gb
        return super().limits(pool) | ({EPHEMERAL: stated * GI} if stated else {})

    def likely(self, pool: ResolvedPool) -> dict[str, int]:
        room = pool.nodes().allocatable
        left = {resource: max(room[resource] - taken, 0) for resource, taken in ON_EACH_NODE.items()}
        return left | {EPHEMERAL: ephemeral_storage(pool)}

    def surge(self, pool: ResolvedPool) -> int:
        return surge_nodes(pool)

    def waits_for_drains(self, context: PlanContext, pool: ResolvedPool) -> bool:
        override = dig(self.settings.properties, "upgradeSettings", "overrideSettings")
        is_forced = dig(override, "forceUpgrade") and str(dig(override, "until", default="")) >= str(
            context.resolved.today
        )
        return not is_forced and not dig(pool.spec.properties, "upgradeSettings", "undrainableNodeBehavior")

    def own_pods(self) -> Iterable[Json]:
        return [PER_CLUSTER]

    def node_labels(self, pool: ResolvedPool) -> dict[str, str]:
        return node_labels(pool, self.settings.location)

    def zones(self, pool: ResolvedPool) -> Sequence[str]:
        return [f"{self.settings.location}-{zone}" for zone in pool.spec.zones] or [self.no_zone]

    def node_image(self, pool: ResolvedPool) -> str:
        return os_release(pool)

    def selector(self, context: PlanContext, pool: ResolvedPool) -> dict[str, str]:
        return pool.selector | {
            AGENT_POOL_LABEL: azure_name(context, pool, inline=pool is inline_pool(context))
        }

    def objects(self, context: PlanContext) -> Iterable[Json]:
        return [KATA, *storage_classes(context)]

    def bundles(self, context: PlanContext, inventory: PoolInventory) -> Iterable[Bundle]:
        return azure_bundles(context, {name: nodes.allocatable for name, nodes in inventory.nodes.items()})

    def findings(self, context: PlanContext) -> Iterable[Finding]:
        return aks_findings(context)

    def review(self, context: PlanContext, eligible: EligiblePools) -> Iterable[Finding]:
        return [*super().review(context, eligible), *waking_findings(context, eligible)]

    def sticky_keys(self, context: PlanContext) -> Iterable[str]:
        return kept_by_azure(context.stack, self.settings)

    def identity(self, context: PlanContext) -> Json:
        return fixed_settings(context)

    def pool_identity(self, context: PlanContext, pool: ResolvedPool) -> PoolIdentity:
        return PoolIdentity(fixed_fields(context, pool), pool is inline_pool(context), quota_family(pool))
