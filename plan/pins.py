"""Every upstream version and image that Hardpoint pins, and the architectures of known images.

Architectures come from upstream's build files and documentation; no registry was asked.
"""

from typing import NamedTuple

from ..kube.images import qualified, repository
from ..kube.names import version_of


class Chart(NamedTuple):
    name: str
    version: str
    repository: str | None = None
    kubernetes: tuple[str, str] | None = None
    """The oldest and newest minor versions that upstream supports."""


class Manifest(NamedTuple):
    url: str
    version: str
    sha256: str | None = None
    kubernetes: tuple[str, str] | None = None


GPU_OPERATOR = Chart("gpu-operator", "v26.7.0", "https://helm.ngc.nvidia.com/nvidia", ("1.33", "1.36"))
DRA_DRIVER = Chart("oci://registry.k8s.io/dra-driver-nvidia/charts/dra-driver-nvidia-gpu", "0.4.1")
GROVE = Chart("oci://ghcr.io/ai-dynamo/grove/grove-charts", "v0.1.0-alpha.11")
K6_OPERATOR = Chart("k6-operator", "4.6.0", "https://grafana.github.io/helm-charts")
KUBEVIRT = Manifest(
    "https://github.com/kubevirt/kubevirt/releases/download/{version}/kubevirt-operator.yaml",
    "v1.9.0",
    kubernetes=("1.34", "1.36"),
)
FEAST = Manifest(
    "https://raw.githubusercontent.com/feast-dev/feast/refs/tags/{version}/infra/feast-operator/dist/install.yaml",
    "v0.66.0",
    "53719ced887ef5603a703c61d89efd322ca4703564523195fd380851c1194727",
)

# Later revisions of the plugin need a second DaemonSet, so `latest` must never be used.
HYPERLIGHT_PLUGIN = "ghcr.io/hyperlight-dev/hyperlight-device-plugin:51d7dab"
SHELL = "docker.io/library/busybox:1.37.0"
CUDA_SMOKE = f"nvcr.io/nvidia/gpu-operator:{GPU_OPERATOR.version}"
SMOKE_VM = f"quay.io/kubevirt/cirros-container-disk-demo:{KUBEVIRT.version}"
NFD = "registry.k8s.io/nfd/node-feature-discovery:v0.19.0"
DRA_DRIVER_REPOSITORY = "registry.k8s.io/dra-driver-nvidia/dra-driver-nvidia-gpu"
GROVE_REGISTRY = "ghcr.io/ai-dynamo/grove"
KUBEVIRT_REGISTRY = "quay.io/kubevirt"
FEAST_REGISTRY = "quay.io/feastdev"
FEAST_STOCK_RUNNER = "quay.io/openshift/origin-cli:4.17"
KUBECTL_REPOSITORY = "registry.k8s.io/kubectl"
K6_CONTROLLER = "ghcr.io/grafana/k6-operator:controller-v1.6.0"
K6_STARTER = "ghcr.io/grafana/k6-operator:starter-v1.6.0"
K6_ZONE_STARTER = "ghcr.io/grafana/k6-operator:latest-starter"
K6_RUNNER = "docker.io/grafana/k6:2.2.0"

_DRIVER_MANAGER = "nvcr.io/nvidia/cloud-native/k8s-driver-manager:v0.12.0"
GPU_OPERATOR_IMAGES = {
    "operator": CUDA_SMOKE,
    "validator": CUDA_SMOKE,
    "nodeStatusExporter": CUDA_SMOKE,
    "driver": "nvcr.io/nvidia/driver:595.91.07",
    "driver.manager": _DRIVER_MANAGER,
    "toolkit": "nvcr.io/nvidia/k8s/container-toolkit:v1.20.0",
    "devicePlugin": "nvcr.io/nvidia/k8s-device-plugin:v0.20.0",
    "gfd": "nvcr.io/nvidia/k8s-device-plugin:v0.20.0",
    "dcgm": "nvcr.io/nvidia/cloud-native/dcgm:4.6.0-1-ubuntu24.04",
    "dcgmExporter": "nvcr.io/nvidia/k8s/dcgm-exporter:4.6.0-4.8.3-distroless",
    "migManager": "nvcr.io/nvidia/cloud-native/k8s-mig-manager:v0.15.0",
    "gds": "nvcr.io/nvidia/cloud-native/nvidia-fs:2.29.4",
    "gdrcopy": "nvcr.io/nvidia/cloud-native/gdrdrv:v2.6",
    "vgpuManager.driverManager": _DRIVER_MANAGER,
    "vgpuDeviceManager": "nvcr.io/nvidia/cloud-native/vgpu-device-manager:v0.5.0",
    "vfioManager": _DRIVER_MANAGER,
    "vfioManager.driverManager": _DRIVER_MANAGER,
    "sandboxDevicePlugin": "nvcr.io/nvidia/kubevirt-gpu-device-plugin:v1.6.0",
    "ccManager": "nvcr.io/nvidia/cloud-native/k8s-cc-manager:v0.4.3",
}
"""The chart's default image under each key of its values."""

_AMD64, _BOTH = ("amd64",), ("amd64", "arm64")
# NVIDIA's images for VMs are left out: their arm64 builds are unconfirmed.
_FOR_PODS = (
    "operator",
    "driver",
    "driver.manager",
    "toolkit",
    "devicePlugin",
    "dcgm",
    "dcgmExporter",
    "migManager",
)
_PLATFORMS = {
    repository(HYPERLIGHT_PLUGIN): _AMD64,
    repository(FEAST_STOCK_RUNNER): _AMD64,
    **{repository(image): _BOTH for image in (SHELL, NFD, K6_CONTROLLER, K6_RUNNER, "alpine")},
    **{repository(GPU_OPERATOR_IMAGES[key]): _BOTH for key in _FOR_PODS},
    **dict.fromkeys((DRA_DRIVER_REPOSITORY, KUBECTL_REPOSITORY, "quay.io/containerdisks/ubuntu"), _BOTH),
    **dict.fromkeys((GROVE_REGISTRY, KUBEVIRT_REGISTRY, FEAST_REGISTRY), _BOTH),
}


def platforms_of(image: str) -> tuple[str, ...]:
    """The architectures of an image that Hardpoint knows, or ()."""
    name = repository(image)
    release = version_of(qualified(image)[len(name) + 1 :])
    if name.startswith(FEAST_REGISTRY) and release and release < (0, 66):
        return _AMD64
    return _PLATFORMS.get(name) or _PLATFORMS.get(name.rpartition("/")[0], ())
