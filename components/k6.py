"""The k6 operator."""

from .. import spec
from .declared import AddonComponent


class K6Operator(AddonComponent):
    """The k6 operator's Helm release. Uninstalling it deletes every test run and load zone."""

    token = "hardpoint:index:K6Operator"
    field, settings = "k6", spec.K6
