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
        elif after.undrainable.upgrade_waits and _is_upgrade(before.version, after.version):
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
    drained = {
        name
        for name, pool in old.pools.items()
        if pool.undrainable and (name not in new.pools or new.pools[name].fixed != pool.fixed)
    }
    for name in sorted(old.workloads.keys() & new.workloads.keys()):
        was, now, path = old.workloads[name], new.workloads[name], f"workloads.{name}"
        for pod in sorted(was.zonal.keys() & now.zonal.keys()):
            before, after = was.zonal[pod], now.zonal[pod]
            if not after.zones or not (left := sorted(set(before.zones) - set(after.zones))):
                continue
            is_sure = left == before.zones
            summary = (
                f"{pod} {'leaves' if is_sure else 'may leave'} its disks behind in the zone {listed(left)}: "
                f"it can now run only in {listed(after.zones)}, and a zonal disk cannot follow"
            )
            advice = "keep nodes for it there, or restore its disks from snapshots in the new zone"
            if is_sure and after.budget and drained.issuperset(was.pools):
                summary += f", so the drain hangs at its disruption budget {after.budget}"
                yield Change(Impact.IMPOSSIBLE, path, summary, f"{advice}, with that budget removed")
            else:
                yield Change(Impact.DISRUPTIVE, path, summary, advice)
