"""AKS's storage classes, and its nodes' OS disks.

Source: MicrosoftDocs/azure-aks-docs, `concepts-storage.md`; kubernetes-sigs/azuredisk-csi-driver.
"""

import math
from collections.abc import Iterator

from ....hardware.storage import AZURE_DISK, AZURE_FILE
from ....kube.names import version_of
from ....kube.objects import Json, storage_class
from ....kube.quantity import MI, UNIT
from ...model.context import PlanContext
from ...model.pool import ResolvedPool

DISK_ZONE = f"topology.{AZURE_DISK}/zone"
"""A node's zone once more, but empty on a node without one."""

_DISKS = {
    **dict.fromkeys(("default", "managed", "managed-csi"), "StandardSSD"),
    **dict.fromkeys(("managed-premium", "managed-csi-premium"), "Premium"),
}
_FILES = ("azurefile", "azurefile-csi", "azurefile-premium", "azurefile-csi-premium")
# GiB, for sizes with fewer vCPUs than each key.
_OS_DISKS = {8: 128, 16: 256, 64: 512, math.inf: 1024}
# The file system takes some, and the kubelet evicts pods at 90%. This share was seen, and is not published.
_USABLE = 0.87


def storage_classes(context: PlanContext) -> Iterator[Json]:
    redundancy = "ZRS" if any(len(pool.spec.zones) > 1 for pool in context.pools.values()) else "LRS"
    skus = {name: f"{tier}_{redundancy}" for name, tier in _DISKS.items()}
    if version_of(context.cloud.version) >= (1, 35):
        skus["managed-csi-premium-v2"] = "PremiumV2_LRS"
    for name, sku in skus.items():
        yield storage_class(name, AZURE_DISK, is_default=name == "default", parameters={"skuname": sku})
    for name in _FILES:
        yield storage_class(name, AZURE_FILE, volumeBindingMode="Immediate")


def ephemeral_storage(pool: ResolvedPool) -> int:
    usual = next(size for cpus, size in _OS_DISKS.items() if pool.hardware.cpu < cpus * UNIT)
    return int((pool.spec.os_disk_size_gb or usual) * _USABLE * 1024) * MI
