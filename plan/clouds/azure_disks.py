"""Azure disks that a node cannot attach. The scheduler does not know, so the pod is bound and never starts.

Source: MicrosoftDocs/azure-compute-docs, `vm-naming-conventions.md` and `disks-prem-v2-limitations.md`.
"""

from collections.abc import Iterator
from dataclasses import replace

from ...kube.objects import Json, name_of
from ...spec.findings import Finding, error, listed, warning
from ..model.context import PlanContext
from ..model.pods import EligiblePools
from ..pools.rules import another_size


def disk_findings(context: PlanContext, eligible: EligiblePools) -> Iterator[Finding]:
    pod, path = eligible.pod, eligible.planned.subject
    for name, sku in {name_of(each): _sku(each) for each in pod.disk_classes}.items():
        pools = [context.pools[pool] for pool in eligible.pools]
        has = f"{pod.name} has a disk of the class {name}, which is {sku}"
        plain = [pool for pool in pools if pool.size and pool.size.lacks_premium_storage]
        if plain and sku.lower().startswith(("premium", "ultra")):
            message = f"{has}, and {listed(pool.name for pool in plain)} has no Premium storage"
            resize = another_size(plain[0], lambda size: not size.lacks_premium_storage, "")
            fix = f"use a standard class, or keep it off those nodes; or for {plain[0].name}, {resize}"
            finding = error("unattachable-disk", path, message, fix)
            yield finding if plain == pools else replace(finding, severity="warning")
        zoneless = [pool.name for pool in pools if context.cloud.zones(pool) == [context.cloud.no_zone]]
        if zoneless and sku.lower().startswith(("premiumv2", "ultra")):
            message = f"{has}, which in most regions attaches only in a zone, and {listed(zoneless)} has none"
            yield warning(
                "unattachable-disk", path, message, "put it on a pool with zones, or use Premium_LRS"
            )


def _sku(storage_class: Json) -> str:
    """The driver ignores the case of its parameters."""
    parameters = {key.lower(): value for key, value in (storage_class.get("parameters") or {}).items()}
    return str(parameters.get("skuname") or parameters.get("storageaccounttype") or "")
