"""What a change does to workloads, object by object. One that only moves to another workload stays as it
is.
"""

from collections.abc import Iterator, Mapping

from ...spec.findings import listed
from .change import Change, Impact, destructive
from .objects import ObjectRecord
from .record import Record, WorkloadRecord

_MOST_NAMED = 50
_SAVE = "save what it holds"


def workload_changes(old: Record, new: Record) -> Iterator[Change]:
    remaining = {key: obj for workload in new.workloads.values() for key, obj in workload.objects.items()}
    emptied: set[str] = set()
    for name in sorted(old.workloads.keys() | new.workloads.keys()):
        path, before, after = f"workloads.{name}", old.workloads.get(name), new.workloads.get(name)
        if not before or not after:
            yield Change(
                Impact.ROUTINE,
                path,
                f"the workload {name} is {'removed' if before else 'added'}",
                deletes=not after,
            )
        # One with no objects could not be planned, and its own error says so.
        if not before or (after and not after.objects):
            continue
        if lost := dict(_losses(before, remaining)):
            summary = f"the workload {name} loses data: {listed(lost.values(), _MOST_NAMED)}"
            transition = {key: remaining[key].summary if key in remaining else None for key in lost}
            yield destructive(old, "delete-data", path, transition, summary, _SAVE)
            emptied |= {key.split("/")[1] for key in lost}
        others = {key: obj for key, obj in before.objects.items() if key not in lost}
        yield from _disruptions(name, others, remaining, stays=after is not None)
        if after and after.pools and (left := sorted(set(before.pools) - set(after.pools))):
            summary = f"the workload {name} moves from {listed(left)} to {listed(after.pools)}"
            yield Change(Impact.DISRUPTIVE, path, summary, "expect its pods to restart")
    planned = all(workload.objects for workload in new.workloads.values())
    if planned and (gone := sorted(set(old.namespaces) - set(new.namespaces) - emptied)):
        summary = f"the namespace {listed(gone, _MOST_NAMED)} is deleted, with all that is in it"
        yield destructive(old, "delete-data", "workloads", gone, summary, _SAVE)


def _losses(before: WorkloadRecord, remaining: Mapping[str, ObjectRecord]) -> Iterator[tuple[str, str]]:
    for key, old in before.objects.items():
        new = remaining.get(key)
        if old.holds and not new:
            yield key, f"{key} is deleted, with {old.holds}"
        elif old.holds and new and (fields := old.replaced_by(new)):
            yield key, f"{key} is replaced, since {listed(fields)} changes, and loses {old.holds}"
        elif old.holds and old.fields and new and not new.holds and key.startswith("virtualmachine"):
            yield key, f"{key} gives up {old.holds}"
        elif new and new.sheds_claims and (new.claims or 0) < (old.claims or 0):
            yield (
                key,
                f"{key} goes from {old.claims} replicas to {new.claims}, and the others' claims are deleted",
            )


def _disruptions(
    name: str, objects: Mapping[str, ObjectRecord], remaining: Mapping[str, ObjectRecord], *, stays: bool
) -> Iterator[Change]:
    path = f"workloads.{name}"
    if replaced := [
        key for key, obj in objects.items() if key in remaining and obj.replaced_by(remaining[key])
    ]:
        summary = f"{listed(replaced)} of the workload {name} is replaced, not updated"
        advice = "expect it to stop, and start anew"
        if any("its release" in (objects[key].fields or ()) for key in replaced):
            advice += "; if the release stays, Helm fails at that field instead, until the object is deleted"
        yield Change(Impact.DISRUPTIVE, path, summary, advice)
    for key in sorted(objects.keys() & remaining.keys()):
        if (remaining[key].size or 0) < (objects[key].size or 0):
            summary = f"{key} gets smaller, which Kubernetes refuses once it is bound"
            yield Change(Impact.DISRUPTIVE, path, summary, "keep its size, or copy its data to a new claim")
    # Of a workload that is removed, only what has storage is worth a line of its own.
    stores = {key for key, obj in objects.items() if obj.stores or key.startswith("persistentvolume/")}
    if deleted := [key for key in objects if key not in remaining and (stays or key in stores)]:
        summary = f"the workload {name} deletes {listed(deleted)}"
        advice = _SAVE if stores.intersection(deleted) else "make sure that nothing still needs it"
        yield Change(Impact.DISRUPTIVE, path, summary, advice, deletes=True)
