"""Reading Node objects."""

from collections.abc import Iterable, Mapping

from ..kube import quantity
from ..kube.objects import Json, dig
from ..kube.taints import Taint


def labels_of(obj: Json) -> dict[str, str]:
    return dict(dig(obj, "metadata", "labels", default={}))


def taints_of(node: Json) -> list[Taint]:
    return [Taint.of(entry) for entry in dig(node, "spec", "taints", default=())]


def allocatable_of(node: Json) -> dict[str, int]:
    return {
        name: quantity.parse(str(text))
        for name, text in dig(node, "status", "allocatable", default={}).items()
    }


def holds(obj: Json, condition: str, status: str = "True") -> bool:
    return any(
        (c.get("type"), c.get("status")) == (condition, status)
        for c in dig(obj, "status", "conditions", default=())
    )


def missing_devices(node: Json, devices: Mapping[str, int]) -> dict[str, int]:
    """How many the node advertises, of each device that it has too few of."""
    counts = {name: amount // quantity.UNIT for name, amount in allocatable_of(node).items()}
    return {name: counts.get(name, 0) for name, wanted in devices.items() if counts.get(name, 0) < wanted}


def with_channels(nodes: Iterable[Json], slices: Iterable[Json], driver: str, channel: str) -> list[Json]:
    """`nodes`, as if a `channel` in one of `driver`'s ResourceSlices were an allocatable resource."""
    served = {
        s["spec"].get("nodeName")
        for s in slices
        if s["spec"]["driver"] == driver and s["spec"].get("devices")
    }
    return [
        node | {"status": node["status"] | {"allocatable": node["status"]["allocatable"] | {channel: "1"}}}
        if node["metadata"]["name"] in served
        else node
        for node in nodes
    ]
