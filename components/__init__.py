"""Pulumi components, each usable alone. They declare what `hardpoint.plan` decides."""

from .aks_cluster import AksCluster
from .aks_node_pool import AksNodePool, AksNodePoolArgs
from .aks_registry import AksRegistry, AksRegistryArgs
from .args import ClusterAccess, PlatformArgs
from .cdi import DataImporter
from .feast import FeastOperator
from .gpu_operator import GpuOperator
from .grove import Grove
from .hyperlight import HyperlightArgs, HyperlightDevicePlugin
from .k6 import K6Operator
from .kubevirt import KubeVirt
from .mnnvl import Mnnvl
from .node_pool import NodePool, PoolArgs
from .readiness import PoolReadiness
from .workload import Workload, WorkloadArgs

__all__ = [
    "AksCluster",
    "AksNodePool",
    "AksNodePoolArgs",
    "AksRegistry",
    "AksRegistryArgs",
    "ClusterAccess",
    "DataImporter",
    "FeastOperator",
    "GpuOperator",
    "Grove",
    "HyperlightArgs",
    "HyperlightDevicePlugin",
    "K6Operator",
    "KubeVirt",
    "Mnnvl",
    "NodePool",
    "PlatformArgs",
    "PoolArgs",
    "PoolReadiness",
    "Workload",
    "WorkloadArgs",
]
