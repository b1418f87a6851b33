"""`addons.mnnvl`."""

from .addon import ChartAddon


class Mnnvl(ChartAddon):
    """NVIDIA's DRA driver, which serves multi-node NVLink channels."""
