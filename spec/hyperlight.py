"""`addons.hyperlight`."""

from pydantic import Field

from .addon import AddonSettings
from .fields import ImageName, Positive, UnixId


class Hyperlight(AddonSettings):
    """The Hyperlight device plugin, for pools with a `hypervisor`."""

    image: ImageName | None = Field(default=None, description="Your own build of the one-DaemonSet plugin.")
    device_count: Positive = Field(default=2000, description="Slots that each node advertises.")
    device_uid: UnixId = Field(default=65534, description="The device's owner inside workloads.")
    device_gid: UnixId = Field(default=65534, description="The device's group inside workloads.")
