"""A whole stack written as typed Python, with the same proof, guards and outputs as a stack file."""

import pulumi

from hardpoint import spec
from hardpoint.stacks import run

node = spec.Machine(cpus=8, memory="32Gi", virtualization=True)

stack = spec.Stack(
    cluster=spec.ExistingCluster(context=pulumi.Config().require("context"), kubernetes_version="1.34"),
    pools={
        "kvm": spec.Pool(machine=node, hypervisor="kvm", nodes=["kvm-1"]),
        "mshv": spec.Pool(machine=node, hypervisor="mshv", nodes=["mshv-1"]),
    },
    workloads={
        f"functions-{hypervisor}": spec.Deployment(
            image="example.com/functions:1.4",
            platforms=["amd64"],
            hypervisor=hypervisor,
            resources={"cpu": "500m"},
        )
        for hypervisor in ("kvm", "mshv")
    },
)

run(stack)
