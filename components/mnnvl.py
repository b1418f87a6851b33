"""NVIDIA's DRA driver."""

from .. import spec
from .declared import AddonComponent


class Mnnvl(AddonComponent):
    """The Helm release that offers each node's multi-node NVLink channel."""

    token = "hardpoint:index:Mnnvl"
    field, settings = "mnnvl", spec.Mnnvl
