"""KubeVirt."""

from .. import spec
from .declared import AddonComponent


class KubeVirt(AddonComponent):
    """The operator, and the KubeVirt resource that matches the pools' GPU variants."""

    token = "hardpoint:index:KubeVirt"
    field, settings = "kubevirt", spec.KubeVirt
