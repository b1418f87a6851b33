"""What a pod takes from its node, by kube-scheduler's arithmetic."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ..kube.quantity import UNIT
from .schema import ContainerFields, PodSpec

EVERY_ADDRESS = "0.0.0.0"


class HostPort(NamedTuple):
    protocol: str
    port: int
    address: str

    def clashes_with(self, other: "HostPort") -> bool:
        addresses = {self.address, other.address}
        return self[:2] == other[:2] and (len(addresses) == 1 or EVERY_ADDRESS in addresses)


def effective_requests(spec: PodSpec) -> dict[str, int]:
    running: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for init in spec.get("initContainers", ()):
        peak |= running + Counter(_requests(init))
        if _is_sidecar(init):
            running.update(_requests(init))
    for container in spec["containers"]:
        running.update(_requests(container))
    total = running | peak

    # A pod-level limit stands in for the request only where no container mentions the resource.
    whole = spec.get("resources", {})
    mentioned = {
        name for c in (*spec.get("initContainers", ()), *spec["containers"]) for name in _requests(c)
    }
    limits = {name: amount for name, amount in whole.get("limits", {}).items() if name not in mentioned}
    for name, amount in (limits | whole.get("requests", {})).items():
        total[name] = amount

    total.update(spec.get("overhead", {}))
    total["pods"] = UNIT
    return dict(+total)


def largest_requests(spec: PodSpec) -> dict[str, int]:
    largest: Counter[str] = Counter()
    for container in (*spec.get("initContainers", ()), *spec["containers"]):
        largest |= Counter(_requests(container))
    return dict(largest)


def host_ports(spec: PodSpec) -> Iterator[HostPort]:
    for container in (*filter(_is_sidecar, spec.get("initContainers", ())), *spec["containers"]):
        for port in container.get("ports", ()):
            number = port.get("hostPort") or (port.get("containerPort") if spec.get("hostNetwork") else 0)
            if number:
                yield HostPort(port.get("protocol") or "TCP", number, port.get("hostIP") or EVERY_ADDRESS)


def _requests(container: ContainerFields) -> dict[str, int]:
    resources = container.get("resources", {})
    return resources.get("limits", {}) | resources.get("requests", {})


def _is_sidecar(container: ContainerFields) -> bool:
    return container.get("restartPolicy") == "Always"
