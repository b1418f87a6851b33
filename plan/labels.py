"""The labels, taints and resource names that more than one part of the plan must agree on."""

from ..kube.taints import Taint

DOMAIN = "hardpoint.dev"
POOL = f"{DOMAIN}/pool"
ROLE = f"{DOMAIN}/role"
VMS = f"{DOMAIN}/vms"
GPU_ID = f"{DOMAIN}/gpu.pci-id"
GPU_COUNT = f"{DOMAIN}/gpu.count"
REVISION = f"{DOMAIN}/revision"
STACK = f"{DOMAIN}/stack"
"""An annotation on marked nodes and our own namespaces: the stack that they belong to."""
SMOKE_TEST = f"{DOMAIN}/smoke-test"
MANAGED_BY = {"app.kubernetes.io/managed-by": "hardpoint"}

HYPERLIGHT_ENABLED = "hyperlight.dev/enabled"
HYPERVISOR = "hyperlight.dev/hypervisor"
"""Both a node label and a resource."""

GPU = "nvidia.com/gpu"
GPU_WORKLOAD = "nvidia.com/gpu.workload.config"
GPU_REPLICAS = "nvidia.com/gpu.replicas"
GPU_CLIQUE = "nvidia.com/gpu.clique"
MIG_CONFIG = "nvidia.com/mig.config"
SHARING_CONFIG = "nvidia.com/device-plugin.config"
VGPU_CONFIG = "nvidia.com/vgpu.config"

SPOT = Taint("kubernetes.azure.com/scalesetpriority", "spot", "NoSchedule")
