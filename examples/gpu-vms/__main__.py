"""The GPU Operator and KubeVirt alone, for passthrough on two bare-metal nodes."""

import pulumi
import pulumi_kubernetes

from hardpoint import spec
from hardpoint.components import GpuOperator, KubeVirt, NodePool, PlatformArgs, PoolArgs

config = pulumi.Config()
context = config.require("context")
source = config.get("source")  # `stand-in` on the sandbox

t4 = spec.Machine(cpus=64, memory="256Gi", virtualization=True, gpus=spec.Gpus(pci_id="10DE:1EB8", count=4))
platform = PlatformArgs(
    cluster=spec.ExistingCluster(context=context, kubernetes_version="1.34"),
    pools={"gpu": spec.Pool(machine=t4, nodes=["gpu-1", "gpu-2"])},
    # Both components read the same settings, which is what keeps them in step.
    addons=spec.Addons(
        gpu_operator=spec.GpuOperator(variant="default", source=source), kubevirt=spec.KubeVirt(source=source)
    ),
)

provider = pulumi_kubernetes.Provider("lab", context=context, cluster_identifier=context)
pool = NodePool("gpu", PoolArgs(**vars(platform), pool="gpu"), pulumi.ResourceOptions(providers=[provider]))
operator = GpuOperator(
    "gpu-operator", platform, pulumi.ResourceOptions(providers=[provider], depends_on=[pool])
)
KubeVirt("kubevirt", platform, pulumi.ResourceOptions(providers=[provider], depends_on=[operator]))
