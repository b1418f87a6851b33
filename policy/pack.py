"""The policies. One keeps each resource's inputs, since a stack's policy sees only outputs, if any."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from pulumi_policy import (
    EnforcementLevel,
    PolicyPack,
    PolicyResource,
    ResourceValidationArgs,
    ResourceValidationPolicy,
    StackValidationArgs,
    StackValidationPolicy,
)
from pulumi_policy.deserialize import serialize_properties

from ..cli.report import Report, report_of_review
from ..components.engine import running_cli
from ..kube.objects import makes_pods
from ..plan.checking import review_of
from ..plan.model.bundle import RELEASE, kind_of_token
from ..plan.model.program import Declaration, Program
from ..spec import Finding, Refused, StackFile, read_stack
from ..spec.findings import error, listed, printable, unchecked

STACK_FILE = "HARDPOINT_STACK_FILE"

Violation = Callable[[str, str | None], None]


class Pack:
    def __init__(self) -> None:
        self._seen: dict[str, Declaration] = {}
        self._report = Report(())
        self._urns: dict[str, str] = {}

    def keep(self, resource: ResourceValidationArgs) -> None:
        """A remediation, though it changes nothing: no other hook is told which values are secret."""
        inputs = dict(serialize_properties(resource.props))
        self._seen[resource.urn] = Declaration.sent(resource.resource_type, resource.name, inputs)

    def refuse(self, stack: StackValidationArgs, violation: Violation) -> None:
        self._prove(stack.resources)
        self._tell(violation, "error")

    def warn(self, stack: StackValidationArgs, violation: Violation) -> None:
        self._prove(stack.resources)
        self._tell(violation, "warning", "unchecked")
        if self._report.ok:
            unread = (f"Not needed: {what}: {why}" for what, why in self._report.left_out)
            print(*map(printable, (*unread, f"Hardpoint: {self._report.verdict()}")), sep="\n", flush=True)

    def _tell(self, violation: Violation, *severities: str) -> None:
        for finding in self._report.findings:
            if finding.severity in severities:
                violation(str(finding), self._urns.get(finding.path))

    def _prove(self, resources: list[PolicyResource]) -> None:
        """Once, for whichever policy is asked first."""
        if self._urns or self._report.findings:
            return
        declarations = [
            self._seen.get(each.urn, Declaration(each.resource_type, each.name, {}))._replace(
                urn=each.urn,
                parent=each.parent.urn if each.parent else "",
                provider=each.provider.urn if each.provider else "",
            )
            for each in resources
            if each.urn in self._seen
            or each.resource_type.startswith(("kubernetes:helm.sh/v4", "kubernetes:yaml"))
        ]
        program = Program(
            declarations, list(_unseen([each for each in resources if each.urn not in self._seen]))
        )
        # Pulumi starts a pack in the pack's own folder.
        here = Path(cli.cwd()) if (cli := running_cli()) else Path.cwd()
        project = next((folder for folder in (here, *here.parents) if any(folder.glob("Pulumi.y*ml"))), here)
        try:
            source = read_stack(here / file) if (file := os.environ.get(STACK_FILE)) else None
            review = review_of(program, project, source, _no_pools)
            self._report, self._urns = report_of_review(review), dict(review.urns)
        except Refused as refusal:
            self._report = Report(refusal.findings)


def _unseen(resources: list[PolicyResource]) -> Iterator[Finding]:
    tokens = ((each.name, each.resource_type) for each in resources)
    if names := [name for name, token in tokens if token == RELEASE or makes_pods(kind_of_token(token))]:
        message = f"Pulumi did not show the policy the inputs of {listed(names)}"
        yield unchecked(
            "not-known-offline", "", message, "preview without --target, and leave read-inputs at `remediate`"
        )


def _no_pools() -> StackFile:
    message = "the program declares no AKS pools, so nothing says what the nodes are"
    raise Refused(
        error("missing-key", "", message, f"set {STACK_FILE}; `hardpoint snapshot` writes the pools")
    )


def serve() -> None:
    pack = Pack()
    PolicyPack(
        "hardpoint",
        [
            ResourceValidationPolicy(
                "read-inputs",
                "Reads each resource's inputs, and changes none.",
                remediate=pack.keep,
                enforcement_level=EnforcementLevel.REMEDIATE,
            ),
            StackValidationPolicy(
                "pods-land",
                "Every pod must land on the right hardware.",
                pack.refuse,
                EnforcementLevel.MANDATORY,
            ),
            StackValidationPolicy(
                "pods-proved", "What may fail, or could not be proved.", pack.warn, EnforcementLevel.ADVISORY
            ),
        ],
    )
