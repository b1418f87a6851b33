"""Adds a KVM pool and the Hyperlight device plugin to a program that already has an AKS cluster."""

import pulumi
from components.cluster import Cluster

from hardpoint import spec
from hardpoint.components import AksNodePool, AksNodePoolArgs, HyperlightDevicePlugin, PlatformArgs

mine = Cluster("mine", location="westus3", version="1.35")

# These only describe the cluster, for the proof. Hardpoint creates nothing from `cluster` here.
cluster = spec.AksCluster(location="westus3", kubernetes_version="1.35")
pools = {
    "kvm": spec.Pool(
        vm_size="Standard_D4s_v5", hypervisor="kvm", spot=True, autoscale=spec.Autoscale(min=1, max=5)
    )
}

pool = AksNodePool(
    "kvm",
    AksNodePoolArgs(
        cluster=cluster,
        pools=pools,
        pool="kvm",
        cluster_name=mine.cluster.name,
        resource_group=mine.group.name,
    ),
)
HyperlightDevicePlugin(
    "hyperlight",
    PlatformArgs(cluster=cluster, pools=pools),
    pulumi.ResourceOptions(providers=[mine.provider], depends_on=[pool]),
)
