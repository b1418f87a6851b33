"""Judges a stack against what is deployed.

Two records are kept. The stack output `record` waits for every resource, so it advances only
when an update succeeds. On an existing cluster, a ConfigMap holds the last attempt as well: a
failed update may have given GPUs to VMs, which the next one must not take away unasked.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pulumi

from ..kube.names import version_of
from ..kube.objects import Json, dig, digest, manifest
from ..plan.changes import Impact, change_findings, changes_between
from ..plan.labels import MANAGED_BY
from ..plan.record import Record
from ..spec.findings import Finding

if TYPE_CHECKING:
    from ..live.client import Cluster

RECORD = "record"


def _stack_name() -> str:
    return f"{pulumi.get_organization()}/{pulumi.get_project()}/{pulumi.get_stack()}"


def _attempt_name() -> str:
    return f"hardpoint-{digest(_stack_name())}"


async def last_success() -> Record | None:
    stored = (await pulumi.StackReference("deployed", _stack_name()).get_output_details(RECORD)).value
    return Record.read(str(stored)) if stored else None


def last_attempt(cluster: "Cluster") -> Record | None:
    from ..live.client import ClusterError

    try:
        stored = dig(
            cluster.get(f"/api/v1/namespaces/kube-system/configmaps/{_attempt_name()}"), "data", RECORD
        )
    except ClusterError as cause:
        raise cause.refusal() from None
    return Record.read(stored) if stored else None


def attempt_note(record: Record) -> Json:
    data = {"stack": _stack_name(), RECORD: record.write()}
    return manifest("v1", "ConfigMap", _attempt_name(), "kube-system", labels=MANAGED_BY, data=data)


def guard(
    new: Record, success: Record | None, attempt: Record | None, live_version: str | None
) -> Iterator[Finding]:
    # Hardpoint does not upgrade an existing cluster, so a stack that now tells the truth is never refused.
    if success and live_version and version_of(live_version)[:2] == version_of(new.version)[:2]:
        pools = {
            name: pool.model_copy(update={"version": new.version})
            if pool.version == success.version
            else pool
            for name, pool in success.pools.items()
        }
        success = success.model_copy(update={"version": new.version, "pools": pools})
    changes = changes_between(success, new) if success else []
    known = {change.path for change in changes if change.id}
    # What was only attempted can be destroyed, but it rules nothing out.
    changes += (
        c
        for c in (changes_between(attempt, new) if attempt else ())
        if c.impact is Impact.DESTRUCTIVE and c.path not in known
    )
    stale = [entry for record in (success, attempt) if record for entry in record.acknowledged]
    return change_findings(changes, new.acknowledged, stale if success else new.acknowledged)
