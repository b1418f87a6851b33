"""Changes that drain nodes: whether the drain can finish, and which disks it leaves behind."""

from collections.abc import Iterator, Sequence

from ...kube.names import version_of
from ...spec.findings import listed
from .change import Change, Impact
from .record import Record

_MOST_CAUSES = 3


def hanging_drains(old: Record, new: Record) -> Iterator[Change]:
    """Pools are upgraded before workloads change, and rotated out after, so each meets other budgets."""
    for name in sorted(old.pools.keys() & new.pools.keys()):
        before, after, path = old.pools[name], new.pools[name], f"pools.{name}"
        if not after.undrainable:
            continue
        if before.fixed != after.fixed:
            yield from _hangs(path, f"the rotation of {name}", after.undrainable.with_any_room, "")
        elif _is_upgrade(before.version, after.version):
            causes = (before.undrainable or after.undrainable).in_upgrade
            yield from _hangs(
                path,
                f"the upgrade of {name} to {after.version}",
                causes,
                ", and deploy that before the upgrade",
            )


def _is_upgrade(old: str, new: str) -> bool:
    before, after = version_of(old), version_of(new)
    return after[: len(before)] > before[: len(after)]


def _hangs(path: str, what: str, causes: Sequence[tuple[str, str]], when: str) -> Iterator[Change]:
    if causes:
        said = "; ".join(cause for cause, _ in causes[:_MOST_CAUSES])
        said += f"; and at {len(causes) - _MOST_CAUSES} more" if len(causes) > _MOST_CAUSES else ""
        fixes = listed(dict.fromkeys(fix for _, fix in causes), _MOST_CAUSES)
        yield Change(
            Impact.IMPOSSIBLE, path, f"{what} cannot finish, since its drain hangs at {said}", fixes + when
        )


def disks_left_behind(old: Record, new: Record) -> Iterator[Change]:
    now = {pod: zones for workload in new.workloads.values() for pod, zones in workload.zones.items()}
    for name, workload in old.workloads.items():
        for pod, zones in workload.zones.items():
            remaining = new.workloads[name].zones.get(pod) if name in new.workloads else now.get(pod)
            if remaining and (left := sorted(set(zones) - set(remaining))):
                leaves = "leaves" if left == zones else "may leave"
                summary = (
                    f"{pod} {leaves} its disks behind in the zone {listed(left)}: "
                    f"it can now run only in {listed(remaining)}, and a zonal disk cannot follow"
                )
                advice = "keep nodes for it there, or restore its disks from snapshots in the new zone"
                yield Change(Impact.DISRUPTIVE, f"workloads.{name}", summary, advice)
