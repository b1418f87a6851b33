"""Upstream's version and images. Their architectures come from its build files; no registry was asked."""

from collections.abc import Sequence

from ....kube.images import BOTH, Image
from ..installs import Chart

CHART = Chart("oci://ghcr.io/ai-dynamo/grove/grove-charts", "v0.1.0-alpha.11")
REGISTRY = "ghcr.io/ai-dynamo/grove"


def platforms(image: Image) -> Sequence[str]:
    return BOTH if image.folder == REGISTRY else ()
