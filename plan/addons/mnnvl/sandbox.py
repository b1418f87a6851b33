"""Plays the DRA driver's controller and kubelet plugin."""

from pathlib import Path

from ....kube.objects import Json, labels_of, manifest
from ...model.labels import SMOKE_TEST
from ...model.simulation import Advertised, SimulatedHardware, SimulatedNode, SimulatedOperator, Simulation
from . import operator


def _advertise(node: SimulatedNode, *_: object) -> Advertised:
    if not node.hardware.gpus or not any(name.endswith("-kubelet-plugin") for name in node.daemons):
        return Advertised()
    devices = [
        {"name": f"{kind}-0", "attributes": {"type": {"string": kind}, "id": {"int": 0}}}
        for kind in ("channel", "daemon")
    ]
    pool = {"name": node.name, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": operator.DRIVER, "nodeName": node.name, "pool": pool, "devices": devices}
    return Advertised(
        slices=[manifest("resource.k8s.io/v1", "ResourceSlice", f"{node.name}-channels", spec=spec)]
    )


def _failure(pod: Json, hardware: SimulatedHardware) -> str | None:
    return (
        "there is no channel device"
        if labels_of(pod).get(SMOKE_TEST) == "channel" and not hardware.nvlink
        else None
    )


SIMULATION = Simulation(
    Path(__file__).with_name("stand-in"),
    operators=[
        SimulatedOperator(
            "resource.nvidia.com/v1beta1",
            "ComputeDomain",
            "computedomains",
            f"{operator.NAMESPACE}-controller-",
            operator.claim_templates,
        )
    ],
    advertise=_advertise,
    failure=_failure,
)
