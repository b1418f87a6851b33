"""The list of clouds, by the `kind` of a stack's cluster."""

from collections.abc import Mapping

from ..model.cloud import Cloud
from .aks import Aks
from .existing import Existing

CLOUDS: Mapping[str, type[Cloud]] = {"aks": Aks, "existing": Existing}
