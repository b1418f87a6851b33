"""What a command has to tell, before it is laid out as text, Markdown or JSON."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..kube.objects import Json
from ..kube.quantity import UNIT, is_device, show
from ..plan import Placement, Plan, make_plan
from ..plan.day_two.drills import Drill
from ..plan.result import OF_ROOM
from ..plan.workloads.objects import TEST_HOOK
from ..spec import Finding, Refused, Waiver, read_stack
from ..spec.findings import errors, listed, unchecked, warning

if TYPE_CHECKING:
    from ..live.verify import PodRow
    from ..plan.changes.change import Change

Row = tuple[str, ...]


@dataclass(frozen=True)
class Report:
    findings: Sequence[Finding]
    title: str = ""
    plan: Plan | None = None
    placements: Sequence[Placement] = ()
    waived: Sequence[tuple[Finding, Waiver]] = ()
    changes: "Sequence[Change] | None" = None
    pods: "Sequence[PodRow] | None" = None
    failed: bool = False
    left_out: Sequence[tuple[str, str]] = ()
    """What the proof does not need, and why it is not there."""
    strict: bool = False
    drills: Sequence[Drill] | None = None
    rehearsed: Mapping[tuple[str, str], str] | None = None
    """By event and target, what happened on the sandbox."""

    @property
    def ok(self) -> bool:
        is_lax = not self.strict or not any(f.severity == "warning" or is_gap(f) for f in self.findings)
        return is_lax and not self.failed and not errors(self.findings)

    def verdict(self) -> str:
        counts = Counter(finding.severity for finding in self.findings)
        tally = [_counted(n, name) if name != "unchecked" else f"{n} {name}" for name, n in counts.items()]
        if self.waived:
            tally.append(f"{len(self.waived)} waived")
        return f"{self._outcome()} ({', '.join(tally)})" if tally else self._outcome()

    def _outcome(self) -> str:
        if self.pods is not None:
            return (
                "pulumi up failed"
                if self.failed
                else "The cluster matches the stack"
                if self.ok
                else "Failed"
            )
        if errors(self.findings):
            return "Refused"
        if self.drills is not None:
            failing = sum(not drill.survives for drill in self.drills)
            if not self.drills:
                return "Nothing was drilled, since no long-running pod was shown to fit"
            return (
                f"{failing} of {_counted(len(self.drills), 'drill')} would fail"
                if failing
                else "Every drill ends well"
            )
        outcome, unproved = "Passed" if self.ok else "Refused by --strict", self._unproved()
        if unproved:
            return f"{outcome}, with {unproved} not proved"
        return "Every pod lands" if self.ok else outcome

    def _unproved(self) -> str:
        doubted = [placement for placement in self.placements if not placement.proved]
        pods, of = (
            sum(1 if p.replicas is None else p.replicas for p in some) for some in (doubted, self.placements)
        )
        findings = (*self.findings, *(finding for finding, _ in self.waived))
        gaps = {f.path for f in findings if is_gap(f) or f.code in OF_ROOM or f.code == "daemon-misses-pool"}
        others = len(gaps - {placement.subject for placement in doubted})
        parts = [f"{pods} of {_counted(of, 'pod')}"] if doubted else []
        return listed(
            [
                *parts,
                *(
                    [f"the pods of {_counted(others, 'other source' if doubted else 'source')}"]
                    if others
                    else []
                ),
            ]
        )

    def json(self) -> Json:
        body: Json = {"ok": self.ok, "findings": [asdict(finding) for finding in self.findings]}
        if self.drills is not None:
            return body | {"drills": list(map(_drill_entry, self.drills))}
        if self.pods is not None:
            return body | {"pods": [pod._asdict() for pod in self.pods]}
        body |= {
            "pools": list(_pools(self.plan)) if self.plan else [],
            "placements": [vars(placement) for placement in self.placements],
            "leftOut": [what for what, _ in self.left_out],
            "waived": [asdict(finding) | {"reason": waiver.reason} for finding, waiver in self.waived],
        }
        if self.changes is not None:
            body["changes"] = [
                asdict(change) | {"impact": change.impact.name.lower()} for change in self.changes
            ]
        return body

    def tables(self) -> Iterator[tuple[str, list[Row]]]:
        """Each has a title, and a first row of headings."""
        if self.plan:
            yield (
                "Pools",
                [("pool", "nodes", "each node", "taints", "requested", "devices"), *_pool_rows(self.plan)],
            )
        if self.placements:
            yield (
                "Placement",
                [("subject", "pod", "replicas", "lands on"), *map(_placement_row, self.placements)],
            )
        if self.left_out:
            yield "Left out", [("what", "why"), *self.left_out]
        if self.pods:
            rows = [
                (f"{p.namespace}/{p.name}", p.phase, p.node, p.pool, _devices(p.devices)) for p in self.pods
            ]
            yield "Pods", [("pod", "phase", "node", "pool", "devices"), *rows]
        if self.drills:
            seen = self.rehearsed or {}
            events = ((d.event, d.target, seen.get((d.event, d.target), ""), d.outcome) for d in self.drills)
            yield "Drills", [("event", "target", "on the sandbox", "outcome"), *events]


def _drill_entry(drill: Drill) -> Json:
    stuck, waiting, is_sure, _ = drill.prospect
    return {
        "event": drill.event,
        "target": drill.target,
        "survives": drill.survives,
        "certain": is_sure,
        "outcome": drill.outcome,
        "stuck": [each.pod.name for each in stuck],
        "waiting": [each.pod.name for each in waiting],
    }


def is_gap(finding: Finding) -> bool:
    """Whether it says of some pods that they were not proved. Notes on the cluster and its pools do not."""
    return finding.severity == "unchecked" and not finding.path.startswith(("cluster", "pools"))


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def report_of(plan: Plan, left_out: Sequence[tuple[str, str]] | None = None) -> Report:
    if left_out is None:
        left_out = [(title, TEST_HOOK) for bundle in plan.bundles for title in bundle.left_out]
    return Report(
        plan.findings, plan.context.source.name, plan, plan.placements, plan.waived, left_out=left_out
    )


def compared(plan: Plan, base: Path) -> Report:
    """The report, with what changing from the stack file `base` would do."""
    from ..plan.changes.change import change_findings
    from ..plan.changes.compare import changes_from

    try:
        # It is the same stack, whatever its file has been called for the comparison.
        deployed = make_plan(replace(read_stack(base), name=plan.context.source.name))
    except Refused as refusal:
        if not base.is_file():
            raise
        message = (
            f"the base {base} is itself refused, so the change cannot be judged: "
            f"{errors(refusal.findings)[0].message}"
        )
        return report_of(
            plan.with_findings(
                [
                    unchecked(
                        "not-known-offline",
                        "",
                        message,
                        "`pulumi preview` judges it against what is deployed",
                    )
                ]
            )
        )
    changes = changes_from(deployed, plan)
    findings = list(
        change_findings(changes, plan.context.stack.acknowledge, deployed.context.stack.acknowledge)
    )
    findings += (
        warning(
            "not-known-offline",
            fault.path,
            "the base has a workload that cannot be planned, so what it loses is not judged: "
            f"{fault.message}",
            "give the base its own files, with `git worktree add`",
        )
        for fault in deployed.unplanned
    )
    return replace(report_of(plan.with_findings(findings)), changes=changes)


def _pools(plan: Plan) -> Iterator[Json]:
    for name, pool in plan.context.pools.items():
        nodes = {"min": pool.present, "max": pool.most, "needed": plan.proof.verdict.usage[name].nodes_needed}
        labels = {key: value for key, value in pool.nodes().labels.items() if not value.startswith("<")}
        yield {
            "name": name,
            "labels": labels,
            "taints": list(map(str, pool.taints)),
            "allocatable": plan.allocatable(name),
            "nodes": nodes,
        }


def _devices(devices: dict[str, str]) -> str:
    # Every VM takes KubeVirt's network devices too; kvm stands for all three.
    return ", ".join(
        f"{count} {name}" for name, count in devices.items() if not name.endswith(("/tun", "/vhost-net"))
    )


def _pool_rows(plan: Plan) -> Iterator[Row]:
    for name, pool in plan.context.pools.items():
        room, needed = plan.inventory.nodes[name].allocatable, plan.proof.verdict.usage[name].nodes_needed
        taken = plan.proof.verdict.usage[name].requested
        shares = {
            resource: taken[resource] / (amount * needed)
            for resource, amount in room.items()
            if amount and needed
        }
        fullness = [
            f"{shares[r]:.0%} {r.rpartition('/')[2]}"
            for r in shares
            if r in ("cpu", "memory") or (is_device(r) and shares[r] >= 0.01)
        ]
        size = str(pool.most) if pool.present == pool.most else f"{pool.present}-{pool.most}"
        node = f"{show('cpu', room['cpu'])} cpu, {show('memory', room['memory'])}, {pool.hardware.arch}"
        devices = {resource: str(amount // UNIT) for resource, amount in room.items() if is_device(resource)}
        yield (
            name,
            f"{size} (needs {needed})" if needed > pool.present else size,
            node,
            ", ".join(map(str, pool.taints)),
            ", ".join(fullness),
            _devices(devices),
        )


def _placement_row(placement: Placement) -> Row:
    caveat = {"now": "", "after scaling up": " (after scaling up)", None: " (no room)"}[placement.fits]
    where = (
        listed(placement.pools, 8, "or" if placement.replicas is not None else "and") + caveat
        if placement.pools
        else "nowhere"
    )
    return (
        placement.subject,
        placement.pod,
        "each node" if placement.replicas is None else str(placement.replicas),
        where,
    )
