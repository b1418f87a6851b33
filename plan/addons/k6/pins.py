"""Upstream's version and images. Their architectures come from its build files; no registry was asked."""

from collections.abc import Sequence

from ....kube.images import BOTH, Image
from ..installs import Chart

CHART = Chart("k6-operator", "4.6.0", "https://grafana.github.io/helm-charts")
CONTROLLER = Image.parse("ghcr.io/grafana/k6-operator:controller-v1.6.0")
STARTER = "ghcr.io/grafana/k6-operator:starter-v1.6.0"
ZONE_STARTER = "ghcr.io/grafana/k6-operator:latest-starter"
RUNNER = "docker.io/grafana/k6:2.2.0"


def platforms(image: Image) -> Sequence[str]:
    return BOTH if image.repository in (CONTROLLER.repository, Image.parse(RUNNER).repository) else ()
