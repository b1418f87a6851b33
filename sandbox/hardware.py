"""A simulated node, and the hardware that only its plugins can see."""

import json
from collections.abc import Mapping
from typing import NamedTuple, Self

from ..kube import names, quantity
from ..kube.objects import Json, dig, manifest

HARDWARE = "sandbox.hardpoint.dev/hardware"
"""An annotation on the node. Edit it to see what a deployment does when the hardware is not as promised."""


class Hardware(NamedTuple):
    hypervisor: str = ""
    gpu: str = ""
    gpus: int = 0
    nvlink: bool = False

    @classmethod
    def of(cls, node: Json) -> Self:
        return cls(**json.loads(dig(node, "metadata", "annotations", HARDWARE, default="{}")))


def node_manifest(
    name: str, labels: Mapping[str, str], allocatable: Mapping[str, int], hardware: Hardware
) -> Json:
    room = {resource: quantity.exact(resource, amount) for resource, amount in allocatable.items()}
    status = {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
    own = {names.HOSTNAME: name[:63].rstrip("-."), names.OS: "linux", **labels}
    own |= {twin: own[key] for key, twin in names.BETA.items() if key in own}
    return manifest(
        "v1", "Node", name, labels=own, annotations={HARDWARE: json.dumps(hardware._asdict())}, status=status
    )
