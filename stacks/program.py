"""The Pulumi program."""

import asyncio
import shutil
from collections.abc import Callable
from dataclasses import replace

import pulumi

from ..components.args import Proved, refusing
from ..components.azure import sdk
from ..components.declared import expanded
from ..components.engine import is_mocked, survey_of
from ..plan import Plan, make_plan
from ..plan.record import Record, record_of
from ..spec import Refused, Stack, StackFile
from ..spec.findings import error, errors
from . import guards
from .config import configured_stack, secret_keys
from .wiring import Deployed, wire


def run(stack: Stack | StackFile | None = None, *, then: Callable[[Deployed], object] | None = None) -> None:
    """Deploy `stack`, or else the one in Pulumi's config; or raise RunError, having declared nothing.

    `then` is called once it is declared. On Pulumi's mocks, all of this happens before `run`
    returns, and neither the cluster nor the last deployment is consulted.
    """
    with refusing():
        if isinstance(stack, Stack):
            stack = StackFile(stack, pulumi.get_stack(), secrets=secret_keys())
        plan = _passed(make_plan(stack or configured_stack()))
        # What can still fail does so now, before the first resource.
        list(expanded(Proved(plan.bundles)))
        if plan.site.on_aks:
            sdk("resources")

    def declare(plan: Plan, record: Record) -> None:
        for finding in plan.findings:
            (pulumi.log.warn if finding.severity == "warning" else pulumi.log.info)(
                str(finding).removeprefix("warning")
            )
        deployed = wire(plan, record)
        for name, value in deployed.outputs.items():
            pulumi.export(name, value)
        if then:
            then(deployed)

    async def program() -> None:
        with refusing():
            judged, record = await _against_what_is_deployed(plan)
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


async def _against_what_is_deployed(plan: Plan) -> tuple[Plan, Record]:
    if plan.site.on_aks:
        if not shutil.which("kubelogin"):
            raise Refused(
                error(
                    "missing-dependency",
                    "cluster.login",
                    "an AKS stack needs kubelogin on PATH",
                    "run `az aks install-cli`",
                )
            )
        record = record_of(plan)
        deployed = guards.as_azure_has_it(plan.site, record, await guards.last_success())
        return plan.with_findings(list(guards.guard(record, deployed, None, None))), record

    success, (cluster, found) = await asyncio.gather(
        guards.last_success(), asyncio.to_thread(survey_of, plan.site)
    )
    from ..live.survey import survey_findings

    record = record_of(plan, found.uid)
    findings = [
        *survey_findings(plan, found),
        *guards.guard(record, success, guards.last_attempt(cluster), found.version),
    ]
    seen = replace(
        plan, findings=tuple(finding for finding in plan.findings if finding.code != "unmarked-nodes")
    )
    return seen.with_findings(findings), record
