"""`addons.mnnvl`."""

from .addon import ChartSettings


class Mnnvl(ChartSettings):
    """NVIDIA's DRA driver, which serves multi-node NVLink channels."""
