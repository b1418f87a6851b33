"""What a change does to a deployed stack: what cannot work, what destroys, and what merely moves."""

from collections.abc import Iterator, Sequence
from typing import Any

from ...spec.findings import listed
from ..model.addon import Addon
from ..model.cloud import Cloud
from ..model.context import PlanContext
from ..result import Plan
from .change import Change, Impact, changed_fields, destructive, upgrade
from .differences import differences
from .drains import disks_left_behind, hanging_drains
from .pools import node_moves, pool_changes
from .record import Record, record_of
from .workloads import workload_changes


def changes_from(base: Plan, plan: Plan) -> list[Change]:
    """With both plans in hand, every difference in what is submitted is told too."""
    judged = [*changes_between(record_of(base), record_of(plan), plan.context), *_floors(base, plan)]
    return [*judged, *differences(base, plan, told={change.path for change in judged})]


def _floors(base: Plan, plan: Plan) -> Iterator[Change]:
    """An adopted pool's is submitted nowhere, but it is paid for."""
    for name, new in plan.context.pools.items():
        old = base.context.pools.get(name)
        if old and old.present != new.present and (old.spec.autoscale or new.spec.autoscale):
            summary = f"the pool {name} goes from at least {old.present} nodes to {new.present}"
            yield Change(Impact.ROUTINE, f"pools.{name}", summary)


def changes_between(old: Record, new: Record, context: PlanContext) -> list[Change]:
    """The worst first."""
    if replaced := _cluster_replacement(old, new, context.cloud):
        return [replaced]
    found = [
        *upgrade("cluster.kubernetesVersion", "the control plane", old.version, new.version, skips=False)
    ]
    for name in sorted(old.pools.keys() | new.pools.keys()):
        found += pool_changes(context, old, name, old.pools.get(name), new.pools.get(name))
    found += [*node_moves(old, new), *_addon_changes(old, new, context.addons), *workload_changes(old, new)]
    found += [*hanging_drains(old, new), *disks_left_behind(old, new)]
    gone = tuple(f"pools.{name}." for name in old.pools.keys() - new.pools.keys())
    for key in (key for key in old.sticky if key not in new.sticky and not key.startswith(gone)):
        summary = f"{key} is removed, but {context.cloud.vendor} keeps its last value"
        found.append(Change(Impact.DISRUPTIVE, key, summary, "set it to the value that you want instead"))
    if old.registry and old.registry != new.registry:
        summary = f"the registry {old.registry} is deleted, with its images"
        found.append(
            destructive(old, "delete-registry", "cluster.registry", old.registry, summary, "copy its images")
        )
    return sorted(found, key=lambda change: change.impact)


def _cluster_replacement(old: Record, new: Record, cloud: Cloud) -> Change | None:
    differences = changed_fields(old.cluster, new.cluster, cloud.key_names)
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
    if cloud.replacement and old.cluster["kind"] == new.cluster["kind"]:
        advice += f"; {cloud.replacement}"
    return destructive(old, "replace-cluster", "cluster", transition, summary, advice)


def _addon_changes(old: Record, new: Record, addons: Sequence[Addon]) -> Iterator[Change]:
    for key in sorted(old.addons.keys() | new.addons.keys()):
        path, before, after = f"addons.{key}", old.addons.get(key), new.addons.get(key)
        if before != "managed" and after == "managed":
            yield Change(Impact.ROUTINE, path, f"{key} is installed")
        elif before == "managed" and after != "managed":
            summary = f"{key} is uninstalled" + (
                ": external does not hand it over" if after == "external" else ""
            )
            if lost := next((addon.removal for addon in addons if addon.key == key), None):
                summary += f", and with it {lost}"
                yield destructive(old, f"remove-{key}", path, after, summary, "delete or export them")
            elif (
                any(addon.holds_vm_gpus for addon in addons if addon.key == key)
                and after == "external"
                and any(pool.vm_gpus for pool in old.pools.values())
            ):
                yield destructive(
                    old,
                    "take-vm-gpus",
                    path,
                    after,
                    f"{summary}, which takes the GPUs from VMs",
                    "stop the GPU VMs",
                )
            else:
                yield Change(
                    Impact.DISRUPTIVE,
                    path,
                    summary,
                    "make sure that nothing outside this stack needs it",
                    deletes=True,
                )
