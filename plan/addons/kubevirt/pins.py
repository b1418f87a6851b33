"""Upstream's version and images. Their architectures come from its build files; no registry was asked."""

from collections.abc import Sequence

from ....kube.images import BOTH, Image
from ..installs import Manifest

MANIFEST = Manifest(
    "https://github.com/kubevirt/kubevirt/releases/download/{version}/kubevirt-operator.yaml",
    "v1.9.0",
    "f11307caafc3c23ffedf9887d8beb5a4419e2694da242fa68f63d1ec820de2e0",
    kubernetes=("1.34", "1.36"),
)
REGISTRY = "quay.io/kubevirt"
SMOKE_VM = f"{REGISTRY}/cirros-container-disk-demo:{MANIFEST.version}"


def platforms(image: Image) -> Sequence[str]:
    return BOTH if image.folder == REGISTRY or image.repository == "quay.io/containerdisks/ubuntu" else ()
