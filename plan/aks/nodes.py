"""An AKS node, as the scheduler sees it.

Sources: MicrosoftDocs/azure-aks-docs, `node-resource-reservations.md` and `use-labels.md`.
"""

from ...kube.names import REGION, version_of
from ...kube.objects import Json
from ...kube.quantity import MI, UNIT
from ...placement.selectors import AT_RUN_TIME
from ...spec import Pool

OVERLAY_MAX_PODS = 250
DOMAIN = "kubernetes.azure.com"
AGENT_POOL_LABEL = f"{DOMAIN}/agentpool"

# A VM reports less than its nominal memory. This is Karpenter's estimate, which errs low.
_USABLE_MEMORY = 0.925
_EVICTION_THRESHOLD = 100 * MI

RUNTIME_CLASSES: dict[str, Json] = {
    "kata-vm-isolation": {
        "overhead": {"podFixed": {"memory": "600Mi"}},
        "scheduling": {"nodeSelector": {f"{DOMAIN}/kata-vm-isolation": "true"}},
    }
}


def allocatable(cpu: int, memory: int, max_pods: int) -> dict[str, int]:
    cores = cpu // UNIT
    reserved_cpu = 60 if cores < 2 else 100 + 20 * (min(cores, 4) - 2) + 10 * max(cores - 4, 0)
    reserved_memory = min((20 * max_pods + 50) * MI, memory // 4) + _EVICTION_THRESHOLD
    usable = int(memory * _USABLE_MEMORY) // MI * MI
    return {"cpu": max(cpu - reserved_cpu, 0), "memory": max(usable - reserved_memory, 0)}


def os_release(os_sku: str, kubernetes: str) -> str:
    """A bare SKU means whichever release is current for that Kubernetes version."""
    version = version_of(kubernetes)
    current = {
        "Ubuntu": "Ubuntu2404" if version >= (1, 35) else "Ubuntu2204",
        "AzureLinux": "AzureLinux3" if version >= (1, 32) else "AzureLinux2",
    }
    return current.get(os_sku, os_sku)


def node_labels(pool: Pool, location: str, os_sku: str, cpu: int, nvidia: bool) -> dict[str, str]:
    known = {
        "mode": pool.role,
        "role": "agent",
        "os-sku": os_sku,
        "priority": "spot" if pool.spot else "regular",
        "sku-cpu": str(cpu // UNIT),
        **dict.fromkeys(
            ("agentpool", "cluster", "sku-memory", "storageprofile", "node-image-version"), AT_RUN_TIME
        ),
        **({"accelerator": "nvidia"} if nvidia else {}),
        **({"kata-vm-isolation": "true"} if pool.hypervisor == "mshv" else {}),
    }
    unprefixed: dict[str, str] = {
        key: known[key] for key in ("agentpool", "accelerator", "storageprofile") if key in known
    }
    return {REGION: location, **{f"{DOMAIN}/{key}": value for key, value in known.items()}, **unprefixed}
