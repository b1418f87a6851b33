"""What operators make from custom resources. The proof and the sandbox's simulator share these models."""

from collections.abc import Callable, Mapping

from ...kube.objects import Json, group_kind
from ...kube.schema import Shape
from . import feast, gpu_operator, grove, k6, kubevirt

Peers = Mapping[str, Json]
"""Objects that others depend on, by kind (the KubeVirt resource) or by name (an operator)."""


def _launchers(vm: Json, peers: Peers) -> list[Json]:
    halted = vm["spec"].get("runStrategy") == "Halted" or vm["spec"].get("running") is False
    return [] if halted else [kubevirt.launcher(vm, peers.get("KubeVirt", {}))]


_MAKERS: dict[tuple[str, str], Callable[[Json, Peers], list[Json]]] = {
    ("feast.dev", "FeatureStore"): lambda obj, peers: feast.store_objects(obj, peers.get(feast.MANAGER, {})),
    ("grove.io", "PodCliqueSet"): lambda obj, _: grove.set_objects(obj),
    ("k6.io", "PrivateLoadZone"): lambda obj, _: k6.zone_jobs(obj),
    ("k6.io", "TestRun"): lambda obj, _: k6.run_jobs(obj),
    ("kubevirt.io", "KubeVirt"): lambda obj, _: kubevirt.components(obj),
    ("kubevirt.io", "VirtualMachine"): _launchers,
    ("kubevirt.io", "VirtualMachineInstance"): _launchers,
    ("nvidia.com", "ClusterPolicy"): lambda obj, _: gpu_operator.operands(obj["spec"]),
}


SHAPES: dict[tuple[str, str], Shape] = {
    ("feast.dev", "FeatureStore"): feast.STORE,
    ("grove.io", "PodCliqueSet"): grove.SET,
    ("nvidia.com", "ClusterPolicy"): {"spec!": gpu_operator.VALUES},
    **{("k6.io", kind): shape for kind, shape in k6.SHAPES.items()},
    **{("kubevirt.io", kind): shape for kind, shape in kubevirt.SHAPES.items()},
}


def made_from(obj: Json, peers: Peers) -> list[Json] | None:
    """The objects that `obj` stands for, or None if no known operator reads it."""
    maker = _MAKERS.get(group_kind(obj))
    return maker(obj, peers) if maker else None
