"""The Hyperlight device plugin."""

from dataclasses import dataclass

import pulumi

from .. import spec
from .args import PlatformArgs, Proved
from .declared import AddonComponent


@dataclass(frozen=True, kw_only=True)
class HyperlightArgs(PlatformArgs):
    image: pulumi.Input[str] | None = None
    """Overrides `addons.hyperlight.image`, and may be an Output."""


class HyperlightDevicePlugin(AddonComponent):
    """The DaemonSet that advertises `hyperlight.dev/hypervisor` on every pool with a `hypervisor`."""

    token = "hardpoint:index:HyperlightDevicePlugin"
    field, settings = "hyperlight", spec.Hyperlight

    def __init__(
        self, name: str, args: PlatformArgs | Proved, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        if isinstance(args, HyperlightArgs):
            args = self.alone(name, args, opts, args.image)
        super().__init__(name, args, opts)
