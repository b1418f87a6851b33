"""Azure's VM sizes and spot nodes, which an existing cluster may have too.

Source: MicrosoftDocs/azure-aks-docs, `node-resource-reservations.md`.
"""

from collections.abc import Iterable, Mapping

from ...hardware.storage import AZURE_DISK
from ...hardware.vm_sizes import VmSize, vm_sizes
from ...kube.quantity import ATTACHABLE, MI, UNIT
from ...kube.taints import Taint
from ...spec.findings import Finding
from ..model.cloud import Cloud
from ..model.context import PlanContext
from ..model.pods import EligiblePools
from ..model.pool import ResolvedPool
from .azure_disks import disk_findings

SPOT = Taint("kubernetes.azure.com/scalesetpriority", "spot", "NoSchedule")
# A VM reports less than its nominal memory. This is Karpenter's estimate, which errs low.
_USABLE_MEMORY = 0.925
_EVICTION_THRESHOLD = 100 * MI


class AzureNodes(Cloud):
    vendor = "Azure"
    spot_taint = SPOT
    no_gpu_vms = "no GPU size on Azure can run VMs"

    def instance_types(self) -> Mapping[str, VmSize]:
        return vm_sizes()

    def allocatable(self, cpu: int, memory: int, max_pods: int) -> dict[str, int]:
        cores = cpu // UNIT
        reserved_cpu = 60 if cores < 2 else 100 + 20 * (min(cores, 4) - 2) + 10 * max(cores - 4, 0)
        reserved_memory = min((20 * max_pods + 50) * MI, memory // 4) + _EVICTION_THRESHOLD
        usable = int(memory * _USABLE_MEMORY) // MI * MI
        return {"cpu": max(cpu - reserved_cpu, 0), "memory": max(usable - reserved_memory, 0)}

    def limits(self, pool: ResolvedPool) -> dict[str, int]:
        disks = pool.size.max_data_disks if pool.size else None
        return {f"{ATTACHABLE}{AZURE_DISK}": disks * UNIT} if disks else {}

    def review(self, context: PlanContext, eligible: EligiblePools) -> Iterable[Finding]:
        return disk_findings(context, eligible)
