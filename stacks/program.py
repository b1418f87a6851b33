"""The Pulumi program."""

import atexit
import gc
from collections.abc import Callable

import pulumi

from ..components.args import refusing
from ..components.engine import is_mocked
from ..plan import Plan, deployable, make_plan
from ..plan.changes.record import Record, record_of
from ..spec import Refused, Stack, StackFile
from ..spec.findings import errors
from .cli_version import cli_findings
from .clouds import TARGETS
from .config import configured_stack, secret_keys
from .wiring import Deployed, wire


def run(stack: Stack | StackFile | None = None, *, then: Callable[[Deployed], object] | None = None) -> None:
    """Deploy `stack`, or else the one in Pulumi's config; or raise RunError, having declared nothing.

    `then` is called once it is declared. On Pulumi's mocks, all of this happens before `run`
    returns, and neither the cluster nor the last deployment is consulted.
    """
    if not is_mocked():
        # It keeps nearly all that it allocates, so collecting often, or on the way out, only costs time.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    with refusing():
        if isinstance(stack, Stack):
            stack = StackFile(stack, pulumi.get_stack(), secrets=secret_keys())
        # What can still fail does so now, before the first resource.
        plan = _passed(deployable(_passed(make_plan(stack or configured_stack()))))
    target = TARGETS[plan.context.stack.cluster.kind]

    def declare(plan: Plan, record: Record) -> None:
        for finding in plan.findings:
            (pulumi.log.warn if finding.severity == "warning" else pulumi.log.info)(
                str(finding).removeprefix("warning")
            )
        deployed = wire(plan, record, target.connect(plan, record))
        for name, value in deployed.outputs.items():
            pulumi.export(name, value)
        if then:
            then(deployed)

    async def program() -> None:
        with refusing():
            judged, record = await target.judged(plan, is_whole=then is None)
            judged = judged.with_findings(list(cli_findings(plan.context.stack)))
            _passed(judged)
        declare(judged, record)

    if is_mocked():
        declare(plan, record_of(plan))
    else:
        pulumi.run(program)


def _passed(plan: Plan) -> Plan:
    if not plan.ok:
        raise Refused(*errors(plan.findings))
    return plan
