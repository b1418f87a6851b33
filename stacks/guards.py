"""Judges a stack against what is deployed.

Two records are kept. The stack output `record` waits for every resource, so it advances only
when an update succeeds. A ConfigMap in the cluster holds the last attempt as well: a failed
update may have made a claim, or given GPUs to VMs, which the next one must not take away unasked.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pulumi

from ..components.engine import stack_name
from ..kube.names import version_of
from ..kube.objects import Json, digest, manifest
from ..plan.changes.change import Impact, change_findings
from ..plan.changes.compare import changes_between
from ..plan.changes.record import Record
from ..plan.model.context import PlanContext
from ..plan.model.labels import MANAGED_BY
from ..spec.findings import Finding

if TYPE_CHECKING:
    from ..live.survey import Survey

RECORD = "record"


def _attempt_name() -> str:
    return f"hardpoint-{digest(stack_name())}"


async def last_success() -> Record | None:
    output = await pulumi.StackReference("deployed", stack_name()).get_output_details(RECORD)
    stored = output.value or output.secret_value
    return Record.read(str(stored)) if stored else None


def last_attempt(found: "Survey") -> Record | None:
    stored = found.attempts.get(stack_name())
    return Record.read(stored) if stored else None


def attempt_note(record: Record) -> Json:
    data = {"stack": stack_name(), RECORD: record.write()}
    return manifest("v1", "ConfigMap", _attempt_name(), "kube-system", labels=MANAGED_BY, data=data)


def _on_version(record: Record, version: str) -> Record:
    pools = {
        name: pool.model_copy(update={"version": version}) if pool.version == record.version else pool
        for name, pool in record.pools.items()
    }
    return record.model_copy(update={"version": version, "pools": pools})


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
    # What was only attempted can be destroyed, but it rules nothing out.
    changes += (
        c
        for c in (changes_between(attempt, new, context) if attempt else ())
        if c.impact is Impact.DESTRUCTIVE and not {c.id, c.summary} & known
    )
    stale = [entry for record in (success, attempt) if record for entry in record.acknowledged]
    return change_findings(changes, new.acknowledged, stale if success else new.acknowledged)
