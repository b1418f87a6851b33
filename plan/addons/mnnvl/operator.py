"""NVIDIA's DRA driver: its chart's pods, and what it makes of a ComputeDomain.

Source: kubernetes-sigs/dra-driver-nvidia-gpu v0.4.1.
"""

from collections.abc import Iterator

from ....kube.objects import Json, controller, dig, manifest, merged, namespace_of, required_nodes
from ....kube.schema import Shape
from ...model.kinds import Peers
from ..labels import GPU_PRESENT, GPU_TOLERATION, PCI_PRESENT
from ..pods import modelled_pod
from . import pins

NAMESPACE = "dra-driver-nvidia-gpu"
PLUGIN = f"{NAMESPACE}-kubelet-plugin"
DRIVER = "compute-domain.nvidia.com"
CHANNEL_CLASS = "compute-domain-default-channel.nvidia.com"
CHANNEL = f"{DRIVER}/channel"
"""A node has one channel, which is claimed, not requested. The proof counts it as a resource of this name."""
_DRA = "resource.k8s.io/v1"
DOMAIN_SHAPE: Shape = {"spec": {"channel": {"resourceClaimTemplate": {"name": str}}}}

DEFAULTS: Json = {
    "image": {"repository": pins.REPOSITORY},
    "controller": {
        "tolerations": [
            *(
                {"key": f"node-role.kubernetes.io/{role}", "operator": "Exists", "effect": "NoSchedule"}
                for role in ("control-plane", "master")
            ),
            {"key": "CriticalAddonsOnly", "operator": "Exists"},
        ]
    },
    "kubeletPlugin": {
        "tolerations": [GPU_TOLERATION],
        "affinity": required_nodes(
            *([{"key": key, "operator": "In", "values": ["true"]}] for key in (PCI_PRESENT, GPU_PRESENT))
        ),
    },
}


VALUES: Shape = {"controller": dict, "image": dict, "kubeletPlugin": dict}


def chart_objects(overrides: Json, version: str) -> Iterator[Json]:
    values = merged(DEFAULTS, overrides)
    image = f"{values['image']['repository']}:{values['image'].get('tag') or 'v' + version.removeprefix('v')}"
    if dig(values, "resources", "computeDomains", "enabled", default=True):
        for kind, name, block, container in (
            ("Deployment", f"{NAMESPACE}-controller", values["controller"], "computeDomain"),
            ("DaemonSet", PLUGIN, values["kubeletPlugin"], "computeDomains"),
        ):
            yield controller(
                kind,
                name,
                NAMESPACE,
                modelled_pod(image, block, dig(block, "containers", container, "resources")),
            )


def claim_templates(domain: Json, _: Peers) -> list[Json]:
    name = dig(domain, "spec", "channel", "resourceClaimTemplate", "name")
    spec = {
        "spec": {
            "devices": {"requests": [{"name": "channel", "exactly": {"deviceClassName": CHANNEL_CLASS}}]}
        }
    }
    return [manifest(_DRA, "ResourceClaimTemplate", name, namespace_of(domain), spec=spec)] if name else []


def device_classes(values: Json) -> list[Json]:
    """The channel's names no extended resource upstream. Here it does, so that the proof counts channels."""
    gpus = ("gpu.nvidia.com", "mig.nvidia.com") if dig(values, "resources", "gpus", "enabled") else ()
    return [
        manifest(_DRA, "DeviceClass", CHANNEL_CLASS, spec={"extendedResourceName": CHANNEL}),
        *(manifest(_DRA, "DeviceClass", name) for name in gpus),
    ]
