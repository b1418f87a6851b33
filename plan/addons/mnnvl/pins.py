"""Upstream's version and images. Their architectures come from its build files; no registry was asked."""

from collections.abc import Sequence

from ....kube.images import BOTH, Image
from ..installs import Chart

CHART = Chart("oci://registry.k8s.io/dra-driver-nvidia/charts/dra-driver-nvidia-gpu", "0.4.1")
REPOSITORY = "registry.k8s.io/dra-driver-nvidia/dra-driver-nvidia-gpu"


def platforms(image: Image) -> Sequence[str]:
    return BOTH if image.repository == REPOSITORY else ()
