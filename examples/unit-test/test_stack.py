"""Your own tests of your own stack. They need no cluster, credentials or Pulumi CLI."""

from pathlib import Path

import pulumi

from hardpoint.plan import make_plan
from hardpoint.spec import read_stack
from hardpoint.stacks import run

STACK = read_stack(Path(__file__).with_name("Pulumi.dev.yaml"))


def test_functions_land_on_kvm_without_scaling_up():
    plan = make_plan(STACK)
    assert plan.ok, plan.findings
    (functions,) = (placement for placement in plan.placements if placement.subject == "workloads.functions")
    assert (functions.pools, functions.fits) == (("kvm",), "now")


class Mocks(pulumi.runtime.Mocks):
    def __init__(self):
        self.deployments = []

    def new_resource(self, args):
        if args.typ == "kubernetes:apps/v1:Deployment":
            self.deployments.append(args.inputs)
        return args.name, args.inputs

    def call(self, args):
        return {}


def test_no_deployment_runs_as_root():
    mocks = Mocks()
    pulumi.runtime.set_mocks(mocks)
    pulumi.runtime.test(lambda: run(STACK))()
    assert [d["spec"]["template"]["spec"]["securityContext"]["runAsNonRoot"] for d in mocks.deployments] == [
        True
    ]
