"""Judges a stack against what is deployed, and against what was only attempted."""

from collections.abc import Iterator

from ...kube.names import version_of
from ...spec.findings import Finding
from ..model.context import PlanContext
from .change import Impact, change_findings
from .compare import changes_between
from .record import Record


def guard(
    context: PlanContext,
    new: Record,
    success: Record | None,
    attempt: Record | None,
    live_version: str | None,
) -> Iterator[Finding]:
    # Hardpoint does not upgrade an existing cluster, so a stack that now tells the truth is never refused.
    if success and live_version and version_of(live_version)[:2] == version_of(new.version)[:2]:
        success = _on_version(success, new.version)
    changes = changes_between(success, new, context) if success else []
    known = {told for change in changes if change.id for told in (change.id, change.summary)}
    if attempt:
        # What was only attempted can be destroyed, but it rules nothing out.
        changes += (
            change
            for change in changes_between(attempt, new, context)
            if change.impact is Impact.DESTRUCTIVE and not {change.id, change.summary} & known
        )
    stale = [entry for record in (success, attempt) if record for entry in record.acknowledged]
    return change_findings(changes, new.acknowledged, stale if success else new.acknowledged)


def _on_version(record: Record, version: str) -> Record:
    pools = {
        name: pool.model_copy(update={"version": version}) if pool.version == record.version else pool
        for name, pool in record.pools.items()
    }
    return record.model_copy(update={"version": version, "pools": pools})
