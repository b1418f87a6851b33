"""Plays the kubelet's part for pods. No container runs."""

from datetime import UTC, datetime
from ipaddress import ip_network
from uuid import UUID

from ..kube.objects import Json
from ..plan.addons import ADDONS
from ..plan.model.simulation import SimulatedHardware, variable

EXIT_CODE = "SANDBOX_EXIT_CODE"
"""A pod that ends, and has this variable, ends with that code."""
_PODS = "198.18.0.0/15"
"""Set aside for tests. A pod needs an address to be a Service's endpoint."""


def status_of(pod: Json, hardware: SimulatedHardware) -> Json:
    """A pod that is meant to end does so at once. Any other is ready at once."""
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    ends = pod["spec"]["restartPolicy"] != "Always"
    code, message = _outcome(pod, hardware) if ends else (0, "")
    ended = {
        "terminated": {
            "exitCode": code,
            "reason": "Error" if code else "Completed",
            "message": message,
            "startedAt": now,
            "finishedAt": now,
        }
    }

    def statuses(key: str, state: Json) -> list[Json]:
        return [
            {
                "name": c["name"],
                "image": c["image"],
                "imageID": "",
                "restartCount": 0,
                "ready": not ends,
                "state": state,
            }
            for c in pod["spec"].get(key, ())
        ]

    conditions = {"PodScheduled": True, "Initialized": True, "ContainersReady": not ends, "Ready": not ends}
    return {
        "phase": "Failed" if code else "Succeeded" if ends else "Running",
        "startTime": now,
        "podIP": address_of(pod, _PODS),
        "conditions": [
            {"type": kind, "status": str(holds), "lastTransitionTime": now}
            for kind, holds in conditions.items()
        ],
        "containerStatuses": statuses("containers", ended if ends else {"running": {"startedAt": now}}),
    }


def address_of(obj: Json, network: str) -> str:
    addresses = ip_network(network)
    return str(addresses[1 + UUID(obj["metadata"]["uid"]).int % (addresses.num_addresses - 2)])


def _outcome(pod: Json, hardware: SimulatedHardware) -> tuple[int, str]:
    """What a smoke test would find on this hardware."""
    if failure := next(filter(None, (addon.simulation.failure(pod, hardware) for addon in ADDONS)), None):
        return 1, failure
    code = variable(pod, EXIT_CODE) or "0"
    return int(code) if code.isdecimal() else 1, ""
