"""What a change does to a deployed stack: what cannot work, what destroys, and what merely moves."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from ..kube.names import version_of
from ..kube.objects import digest
from ..spec.findings import Finding, error, listed, warning
from .record import PoolRecord, Record

# The stack keys behind Azure's names for fixed fields, where the two differ.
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


class Impact(IntEnum):
    IMPOSSIBLE = 0
    DESTRUCTIVE = 1
    DISRUPTIVE = 2
    ROUTINE = 3


@dataclass(frozen=True)
class Change:
    impact: Impact
    path: str
    summary: str
    advice: str = ""
    id: str | None = None
    """What `acknowledge` must hold for a destructive change to go through."""


def changes_between(old: Record, new: Record) -> list[Change]:
    """The worst first."""
    if replaced := _cluster_replacement(old, new):
        return [replaced]
    found = [
        *_upgrade("cluster.kubernetesVersion", "the control plane", old.version, new.version, skips=False)
    ]
    for name in sorted(old.pools.keys() | new.pools.keys()):
        found += _pool_changes(old, name, old.pools.get(name), new.pools.get(name))
    found += [*_node_moves(old, new), *_addon_changes(old, new), *_workload_changes(old, new)]
    if old.registry and old.registry != new.registry:
        summary = f"the registry {old.registry} is deleted, with its images"
        found.append(
            _destructive(old, "delete-registry", "cluster.registry", old.registry, summary, "copy its images")
        )
    return sorted(found, key=lambda change: change.impact)


def change_findings(changes: list[Change], acknowledged: list[str], stale: list[str]) -> Iterator[Finding]:
    """`stale` ids were in the deployed stack already, and are left alone."""
    for change in changes:
        if change.impact is Impact.IMPOSSIBLE:
            yield error("impossible-change", change.path, change.summary, change.advice)
        elif change.id and change.id not in acknowledged:
            yield error(
                "destructive-change",
                change.path,
                change.summary,
                f"{change.advice}; then add {change.id} to hardpoint:acknowledge",
            )
        elif change.impact is not Impact.ROUTINE:
            yield warning("disruptive-change", change.path, change.summary, change.advice)
    if unused := sorted(set(acknowledged) - set(stale) - {change.id for change in changes}):
        yield warning(
            "unused-setting",
            "acknowledge",
            f"{listed(unused)} matches no change",
            "remove it, or copy the id again",
        )


def _destructive(old: Record, kind: str, path: str, transition: Any, summary: str, advice: str) -> Change:
    """The id also digests the ids deployed so far, so one left in the file never covers a later change."""
    return Change(
        Impact.DESTRUCTIVE,
        path,
        summary,
        advice,
        f"{kind}-{digest(path, transition, old.acknowledged, length=8)}",
    )


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    keys = sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))
    return [
        f"{_STACK_KEYS.get(key, key)} changes from {old.get(key, 'unset')} to {new.get(key, 'unset')}"
        for key in keys
    ]


def _cluster_replacement(old: Record, new: Record) -> Change | None:
    differences = _differences(old.cluster, new.cluster)
    transition: list[Any] = [old.cluster, new.cluster]
    if old.cluster_uid and old.cluster_uid == new.cluster_uid:
        return None
    if old.cluster_uid and new.cluster_uid and not differences:
        differences, transition = (
            ["the context now leads to another cluster"],
            [old.cluster_uid, new.cluster_uid],
        )
    if not differences:
        return None
    summary = f"this replaces the cluster, with everything on it: {listed(differences)}"
    advice = "prefer a new stack, and move the workloads over"
    if old.cluster["kind"] == "aks":
        advice += "; to go ahead, follow the runbook, which starts with protect: false"
    return _destructive(old, "replace-cluster", "cluster", transition, summary, advice)


def _upgrade(path: str, what: str, old: str, new: str, *, skips: bool) -> Iterator[Change]:
    before, after = version_of(old), version_of(new)
    shared = min(len(before), len(after))
    if after[:shared] < before[:shared]:
        yield Change(
            Impact.IMPOSSIBLE, path, f"{what} cannot be downgraded from {old} to {new}", f'keep "{old}"'
        )
    elif after[1] > before[1] + 1 and not skips:
        yield Change(
            Impact.IMPOSSIBLE,
            path,
            f"{what} cannot skip a minor version, from {old} to {new}",
            f'deploy "1.{before[1] + 1}" first',
        )
    elif after[:shared] != before[:shared]:
        yield Change(Impact.ROUTINE, path, f"{what} is upgraded from {old} to {new}")


def _pool_changes(
    deployed: Record, name: str, old: PoolRecord | None, new: PoolRecord | None
) -> Iterator[Change]:
    path = f"pools.{name}"
    if old is None:
        yield Change(Impact.ROUTINE, path, f"the pool {name} is added")
        return
    if old.inline and not (new and new.inline):
        yield Change(
            Impact.IMPOSSIBLE,
            path,
            f"{name} is the cluster's own system pool, which cannot be removed or renamed",
            "keep it, with role: system",
        )
        return
    if old.vms and not (new and new.vms) and (not new or not old.vm_gpus):
        summary = (
            f"the VM pool {name} is removed, and its VMs stop"
            if not new
            else f"the pool {name} stops running VMs"
        )
        yield _destructive(deployed, "remove-vm-pool", path, old.devices, summary, "move or stop its VMs")
    elif new is None:
        yield Change(
            Impact.DISRUPTIVE,
            path,
            f"the pool {name} is removed, with up to {old.most} nodes",
            "make sure that nothing outside this stack needs it",
        )
    if new is None:
        return

    if old.vms and (evicting := sorted(set(new.evicting) - set(old.evicting))):
        summary = f"the pool {name} gains the taint {listed(evicting)}, which evicts its running VMs"
        yield _destructive(
            deployed, "evict-vms", f"{path}.taints", evicting, summary, "stop its VMs, or use NoSchedule"
        )
    differences = listed(_differences(old.fixed, new.fixed))
    if differences and old.inline:
        advice = "undo it, and add a second pool with role: system and the new settings"
        yield Change(
            Impact.IMPOSSIBLE,
            path,
            f"the system pool {name} cannot be rotated: {differences}, and Azure fixes that at creation",
            advice,
        )
    elif differences:
        summary = (
            f"the pool {name} is rotated, since {differences}: "
            "the new pool is made before the old one is drained"
        )
        quota = f"have quota for both meanwhile: up to {new.cpus * new.most} more vCPUs in {new.quota_family}"
        if old.vms and new.vms:
            yield _destructive(
                deployed,
                "rotate-vm-pool",
                path,
                (old.fixed, new.fixed),
                f"{summary}, which stops its VMs",
                quota,
            )
        else:
            yield Change(Impact.DISRUPTIVE, path, summary, quota)
    elif old.version != deployed.version or version_of(new.version) < version_of(old.version):
        yield from _upgrade(
            f"{path}.kubernetesVersion", f"the pool {name}", old.version, new.version, skips=True
        )
    if old.most != new.most:
        yield Change(
            Impact.ROUTINE, path, f"the pool {name} goes from at most {old.most} nodes to {new.most}"
        )
    yield from _device_changes(deployed, name, old, new)


def _device_changes(deployed: Record, name: str, old: PoolRecord, new: PoolRecord) -> Iterator[Change]:
    path = f"pools.{name}"
    if taken := [device for device in old.vm_gpus if device not in new.vm_gpus]:
        how = (
            f"goes from the variant {old.variant} to {new.variant or 'none'}"
            if old.variant != new.variant
            else "changes its GPUs"
        )
        summary = f"the pool {name} {how}, which takes {listed(taken)} from its VMs"
        yield _destructive(
            deployed,
            "take-vm-gpus",
            f"{path}.gpu",
            (old.variant, new.variant, taken, new.vm_gpus),
            summary,
            "stop its GPU VMs",
        )
    fewer = [
        device
        for device, count in old.devices.items()
        if new.devices.get(device, 0) < count and device not in taken
    ]
    if fewer := [device for device in fewer if "kubevirt.io/" not in device]:
        amounts = (
            f"{device} ({old.devices[device]} to {new.devices.get(device, 0)} a node)" for device in fewer
        )
        yield Change(
            Impact.DISRUPTIVE,
            path,
            f"the pool {name} withdraws {listed(amounts)}",
            "make sure that no pod outside this stack needs it",
        )
    if old.smoke != new.smoke and old.exhausted and old.fixed == new.fixed and old.most >= new.most:
        summary = (
            f"the smoke test of {name} runs again, "
            f"and the deployed workloads hold every {listed(old.exhausted)}"
        )
        yield Change(
            Impact.DISRUPTIVE, path, summary, "free one device during the update, or set smokeTests: false"
        )


def _node_moves(old: Record, new: Record) -> Iterator[Change]:
    """Named nodes that leave a pool which stays."""
    homes = {node: pool for pool in new.pools.values() for node in pool.nodes}
    for name, before in old.pools.items():
        after, path = new.pools.get(name), f"pools.{name}.nodes"
        left = sorted(set(before.nodes) - set(after.nodes)) if after else []
        stranded = [
            node
            for node in left
            if before.vms
            and not (node in homes and homes[node].vms and set(before.vm_gpus) <= set(homes[node].vm_gpus))
        ]
        if stranded:
            summary = (
                f"{listed(stranded)} leaves the pool {name}, "
                f"which takes {listed(before.vm_gpus) or 'KubeVirt'} from the VMs there"
            )
            yield _destructive(old, "move-vm-nodes", path, stranded, summary, "move or stop those VMs")
        elif left:
            summary = f"{listed(left)} leaves the pool {name}, and loses its labels, taints and devices"
            yield Change(
                Impact.DISRUPTIVE,
                path,
                summary,
                "drain it first; a pool with count needs marks that someone else owns",
            )


def _addon_changes(old: Record, new: Record) -> Iterator[Change]:
    for key in sorted(old.addons.keys() | new.addons.keys()):
        path, before, after = f"addons.{key}", old.addons.get(key), new.addons.get(key)
        if before != "managed" and after == "managed":
            yield Change(Impact.ROUTINE, path, f"{key} is installed")
        elif before == "managed" and after != "managed":
            summary = f"{key} is uninstalled" + (
                ": external does not hand it over" if after == "external" else ""
            )
            if key == "kubevirt":
                yield _destructive(
                    old,
                    "remove-kubevirt",
                    path,
                    after,
                    f"{summary}, and with it every KubeVirt VM",
                    "delete or export the VMs",
                )
            elif (
                key == "gpuOperator"
                and after == "external"
                and any(pool.vm_gpus for pool in old.pools.values())
            ):
                yield _destructive(
                    old,
                    "take-vm-gpus",
                    path,
                    after,
                    f"{summary}, which takes the GPUs from VMs",
                    "stop the GPU VMs",
                )
            else:
                yield Change(
                    Impact.DISRUPTIVE, path, summary, "make sure that nothing outside this stack needs it"
                )


def _workload_changes(old: Record, new: Record) -> Iterator[Change]:
    # An object that only moves to another workload stays as it is.
    remaining = {
        name: digested for workload in new.workloads.values() for name, digested in workload.objects.items()
    }
    for name in sorted(old.workloads.keys() | new.workloads.keys()):
        path, before, after = f"workloads.{name}", old.workloads.get(name), new.workloads.get(name)
        if not before or not after:
            yield Change(Impact.ROUTINE, path, f"the workload {name} is {'removed' if before else 'added'}")
        if not before:
            continue
        if replaced := [
            key for key, digested in before.objects.items() if remaining.get(key, digested) != digested
        ]:
            summary = f"{listed(replaced)} of the workload {name} is replaced, not updated"
            yield Change(Impact.DISRUPTIVE, path, summary, "expect it to stop, and start anew")
        # Of a workload that is removed, only what may hold data is worth more than the line above.
        deleted = [
            key
            for key in before.objects
            if key not in remaining and (after or key.startswith("persistentvolume"))
        ]
        if deleted and (not after or after.objects):
            yield Change(
                Impact.DISRUPTIVE,
                path,
                f"the workload {name} deletes {listed(deleted)}",
                "save what it holds",
            )
        if after and after.pools and (left := sorted(set(before.pools) - set(after.pools))):
            summary = f"the workload {name} moves from {listed(left)} to {listed(after.pools)}"
            yield Change(Impact.DISRUPTIVE, path, summary, "expect its pods to restart")
