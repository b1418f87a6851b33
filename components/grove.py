"""Grove."""

from .. import spec
from .declared import AddonComponent


class Grove(AddonComponent):
    """Grove's Helm release. Its NVLink support is on when `addons.mnnvl` is named."""

    token = "hardpoint:index:Grove"
    field, settings = "grove", spec.Grove
