"""The Pulumi program."""

import asyncio
import shutil
from collections.abc import Callable
from dataclasses import replace

import pulumi

from ..components.args import Proved, refusing
from ..components.azure import sdk
from ..components.declared import expanded
from ..components.engine import is_mocked, stack_name, survey_of
from ..plan import Plan, make_plan
from ..plan.changes.record import Record, record_of
from ..plan.node_marks import departed_nodes
from ..spec import Refused, Stack, StackFile
from ..spec.findings import error, errors
from . import guards
from .cli_version import cli_findings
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
    plan = plan.with_findings(list(cli_findings(plan.site.stack)))
    return await (_on_aks if plan.site.on_aks else _on_existing)(plan)


async def _on_aks(plan: Plan) -> tuple[Plan, Record]:
    if not shutil.which("kubelogin"):
        message = "an AKS stack needs kubelogin on PATH"
        raise Refused(error("missing-dependency", "cluster.login", message, "run `az aks install-cli`"))
    record = record_of(plan)
    deployed = guards.as_azure_has_it(plan.site, record, await guards.last_success())
    attempt, findings = None, []
    if deployed and deployed.cluster == record.cluster:
        try:
            attempt = guards.last_attempt(guards.survey_of_aks(plan.site))
        except Refused as refusal:
            # An update that stopped before the deployer got its role must be able to go on.
            findings = [replace(finding, severity="warning") for finding in refusal.findings]
    return plan.with_findings([*findings, *guards.guard(record, deployed, attempt, None)]), record


async def _on_existing(plan: Plan) -> tuple[Plan, Record]:
    success, (_, found) = await asyncio.gather(guards.last_success(), asyncio.to_thread(survey_of, plan.site))
    from ..live.marks import remarked
    from ..live.owners import lost_marks, ownership_findings
    from ..live.survey import survey_findings

    record, attempt = record_of(plan, found.uid), guards.last_attempt(found)
    own = [earlier for earlier in (success, attempt) if earlier and earlier.cluster_uid == found.uid]
    findings = [
        *survey_findings(plan, found),
        *ownership_findings(plan, found, stack_name(), own),
        *(lost_marks(plan, found, success) if success in own and success else ()),
        *guards.guard(record, success, attempt, found.version),
    ]
    departed = {node for earlier in own if earlier.migrated for node in earlier.nodes} - found.by_name.keys()
    seen = replace(
        plan,
        findings=tuple(finding for finding in plan.findings if finding.code != "unmarked-nodes"),
        bundles=[
            *(remarked(bundle, found.by_name) for bundle in plan.bundles),
            departed_nodes(sorted(departed)),
        ],
    )
    return seen.with_findings(findings), record
