"""An AKS node, as the scheduler sees it.

Source: MicrosoftDocs/azure-aks-docs, `use-labels.md`.
"""

from ....kube.names import REGION, version_of
from ....kube.objects import manifest
from ....kube.quantity import UNIT
from ....placement.selectors import AT_RUN_TIME
from ...model.pool import ResolvedPool
from .storage import DISK_ZONE

OVERLAY_MAX_PODS = 250
DOMAIN = "kubernetes.azure.com"
AGENT_POOL_LABEL = f"{DOMAIN}/agentpool"

KATA = manifest(
    "node.k8s.io/v1",
    "RuntimeClass",
    "kata-vm-isolation",
    handler="kata",
    overhead={"podFixed": {"memory": "600Mi"}},
    scheduling={"nodeSelector": {f"{DOMAIN}/kata-vm-isolation": "true"}},
)


def os_sku(pool: ResolvedPool) -> str:
    return pool.spec.os_sku or ("AzureLinux" if pool.spec.hypervisor == "mshv" else "Ubuntu")


def os_release(pool: ResolvedPool) -> str:
    """A bare SKU means whichever release is current for that Kubernetes version."""
    version = version_of(pool.version)
    current = {
        "Ubuntu": "Ubuntu2404" if version >= (1, 35) else "Ubuntu2204",
        "AzureLinux": "AzureLinux3" if version >= (1, 32) else "AzureLinux2",
    }
    return current.get(os_sku(pool), os_sku(pool))


def node_labels(pool: ResolvedPool, location: str) -> dict[str, str]:
    known = {
        "mode": pool.spec.role,
        "role": "agent",
        "os-sku": os_sku(pool),
        "priority": "spot" if pool.spec.spot else "regular",
        "sku-cpu": str(pool.hardware.cpu // UNIT),
        **dict.fromkeys(
            ("agentpool", "cluster", "sku-memory", "storageprofile", "node-image-version"), AT_RUN_TIME
        ),
        **({"accelerator": "nvidia"} if pool.hardware.card else {}),
        **({"kata-vm-isolation": "true"} if pool.spec.hypervisor == "mshv" else {}),
    }
    unprefixed: dict[str, str] = {
        key: known[key] for key in ("agentpool", "accelerator", "storageprofile") if key in known
    }
    unprefixed |= {} if pool.spec.zones else {DISK_ZONE: ""}
    return {REGION: location, **{f"{DOMAIN}/{key}": value for key, value in known.items()}, **unprefixed}
