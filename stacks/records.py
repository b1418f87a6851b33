"""Where the records of a deployment are kept.

There are two. The stack output `record` waits for every resource, so it advances only
when an update succeeds. A ConfigMap in the cluster holds the last attempt as well: a failed
update may have made a claim, or given GPUs to VMs, which the next one must not take away unasked.
"""

from typing import TYPE_CHECKING

import pulumi

from ..components.engine import stack_name
from ..kube.objects import Json, digest, manifest
from ..plan.changes.record import Record
from ..plan.model.labels import MANAGED_BY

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
