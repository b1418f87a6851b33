"""Upstream's version and images. Their architectures come from its build files; no registry was asked."""

from collections.abc import Sequence

from ....kube.images import AMD64, BOTH, Image
from ....kube.names import version_of
from ..installs import Manifest

MANIFEST = Manifest(
    "https://raw.githubusercontent.com/feast-dev/feast/refs/tags/{version}/infra/feast-operator/dist/install.yaml",
    "v0.66.0",
    "53719ced887ef5603a703c61d89efd322ca4703564523195fd380851c1194727",
)

REGISTRY = "quay.io/feastdev"
STOCK_RUNNER = "quay.io/openshift/origin-cli:4.17"
KUBECTL = "registry.k8s.io/kubectl"


def platforms(image: Image) -> Sequence[str]:
    if image.folder == REGISTRY:
        return AMD64 if () < version_of(image.tag) < (0, 66) else BOTH
    return {KUBECTL: BOTH, Image.parse(STOCK_RUNNER).repository: AMD64}.get(image.repository, ())
