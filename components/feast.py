"""The Feast operator."""

from .. import spec
from .declared import AddonComponent


class FeastOperator(AddonComponent):
    """The Feast operator, with a default runner image that suits every architecture."""

    token = "hardpoint:index:FeastOperator"
    field, settings = "feast", spec.Feast
