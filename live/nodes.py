"""Reading Node objects."""

from collections.abc import Mapping

from ..kube import quantity
from ..kube.objects import Json, dig
from ..kube.taints import Taint


def taints_of(node: Json) -> list[Taint]:
    return [Taint.of(entry) for entry in dig(node, "spec", "taints", default=())]


def allocatable_of(node: Json) -> dict[str, int]:
    return {
        name: quantity.parse(str(text))
        for name, text in dig(node, "status", "allocatable", default={}).items()
    }


def missing_devices(node: Json, devices: Mapping[str, int]) -> dict[str, int]:
    """How many the node advertises, of each device that it has too few of."""
    counts = {name: amount // quantity.UNIT for name, amount in allocatable_of(node).items()}
    return {name: counts.get(name, 0) for name, wanted in devices.items() if counts.get(name, 0) < wanted}
