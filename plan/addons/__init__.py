"""The list of add-ons. The files beside it hold what several of them share."""

from . import cdi, feast, gpu_operator, grove, hyperlight, k6, kubevirt, mnnvl

ADDONS = tuple(
    package.ADDON for package in (hyperlight, gpu_operator, kubevirt, cdi, mnnvl, grove, k6, feast)
)
"""In the order of installation."""
