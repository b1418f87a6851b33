"""A simulated node."""

import json
from collections.abc import Mapping

from ..kube import names, quantity
from ..kube.objects import Json, manifest
from ..kube.quantity import ATTACHABLE
from ..plan.model.simulation import HARDWARE, SimulatedHardware


def node_manifest(
    name: str, labels: Mapping[str, str], allocatable: Mapping[str, int], hardware: SimulatedHardware
) -> Json:
    room = {resource: quantity.exact(resource, amount) for resource, amount in allocatable.items()}
    status = {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
    own = {names.HOSTNAME: name[:63].rstrip("-."), names.OS: "linux", **labels}
    own |= {twin: own[key] for key, twin in names.BETA.items() if key in own}
    return manifest(
        "v1", "Node", name, labels=own, annotations={HARDWARE: json.dumps(hardware._asdict())}, status=status
    )


def csi_node(name: str, limits: Mapping[str, int]) -> Json:
    """It tells the scheduler how many disks the node takes."""
    drivers = [
        {
            "name": resource.removeprefix(ATTACHABLE),
            "nodeID": name,
            "allocatable": {"count": most // quantity.UNIT},
        }
        for resource, most in limits.items()
        if resource.startswith(ATTACHABLE)
    ]
    return manifest("storage.k8s.io/v1", "CSINode", name, spec={"drivers": drivers})
