"""The NVIDIA GPU Operator."""

from .. import spec
from .declared import AddonComponent


class GpuOperator(AddonComponent):
    """One Helm release that serves the variant of every GPU pool, ready once its ClusterPolicy is."""

    token = "hardpoint:index:GpuOperator"
    field, settings = "gpu_operator", spec.GpuOperator
