"""Plays the kubelet's part for pods. No container runs."""

from datetime import UTC, datetime

from ..kube.objects import Json, containers_of, dig
from ..plan.hyperlight import EXPECTED
from ..plan.labels import SMOKE_TEST
from .hardware import Hardware

EXIT_CODE = "SANDBOX_EXIT_CODE"
"""A pod that ends, and has this variable, ends with that code."""


def variable(pod: Json, name: str) -> str | None:
    return next(
        (e.get("value") for c in containers_of(pod["spec"]) for e in c.get("env", ()) if e["name"] == name),
        None,
    )


def status_of(pod: Json, hardware: Hardware) -> Json:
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
        "conditions": [
            {"type": kind, "status": str(holds), "lastTransitionTime": now}
            for kind, holds in conditions.items()
        ],
        "containerStatuses": statuses("containers", ended if ends else {"running": {"startedAt": now}}),
    }


def _outcome(pod: Json, hardware: Hardware) -> tuple[int, str]:
    """What a smoke test would find on this hardware."""
    test, expected = dig(pod, "metadata", "labels", SMOKE_TEST), variable(pod, EXPECTED)
    if test == "hyperlight" and expected != hardware.hypervisor:
        return 1, f"the pool is labelled {expected}, but the plugin gave '{hardware.hypervisor}'"
    if test == "channel" and not hardware.nvlink:
        return 1, "there is no channel device"
    code = variable(pod, EXIT_CODE) or "0"
    return int(code) if code.isdecimal() else 1, ""
