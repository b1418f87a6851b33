"""What the API server checks beyond its schema, and people often get wrong."""

import re
from collections.abc import Iterator
from typing import Any

from .objects import Json, containers_of, dig, group_kind, makes_pods, name_of, pod_template

IS_SHARE = re.compile(r"[0-9]{1,9}%").fullmatch


def rule_faults(obj: Json) -> Iterator[str]:
    """Of an object that has passed the schema."""
    spec = obj.get("spec")
    match group_kind(obj):
        case ("apps", "Deployment"):
            yield from _strategy_faults(dig(spec, "strategy"), "spec.strategy", ("25%", "25%"))
        case ("apps", "DaemonSet"):
            yield from _strategy_faults(
                dig(spec, "updateStrategy"), "spec.updateStrategy", (0, 1), are_exclusive=True
            )
        case ("policy", "PodDisruptionBudget"):
            stated = {
                key: dig(spec, key)
                for key in ("minAvailable", "maxUnavailable")
                if dig(spec, key) is not None
            }
            yield from _amount_faults(stated, "spec")
            if len(stated) > 1:
                yield "it may have only one of minAvailable and maxUnavailable"
        case ("autoscaling", "HorizontalPodAutoscaler"):
            if dig(spec, "minReplicas", default=1) > dig(spec, "maxReplicas", default=0):
                yield "spec.maxReplicas must be at least 1, and at least minReplicas"
    if makes_pods(obj):
        yield from _pod_faults(obj, pod_template(obj)["spec"])


def _strategy_faults(
    strategy: Any, at: str, defaults: tuple[object, ...], *, are_exclusive: bool = False
) -> Iterator[str]:
    rolling, kind = dig(strategy, "rollingUpdate"), dig(strategy, "type", default="RollingUpdate")
    if kind == "Recreate" and rolling:
        yield f"{at} has type: Recreate, and so may not have rollingUpdate"
    if kind != "RollingUpdate":
        return
    amounts = {
        key: dig(rolling, key, default=usual)
        for key, usual in zip(("maxSurge", "maxUnavailable"), defaults, strict=True)
    }
    yield from _amount_faults(amounts, f"{at}.rollingUpdate")
    zeros = sum(amount in (0, "0%") for amount in amounts.values())
    if zeros == len(amounts):
        yield f"{at}.rollingUpdate may not have both maxSurge and maxUnavailable at 0"
    elif are_exclusive and not zeros:
        yield f"{at}.rollingUpdate has a maxSurge, and so needs maxUnavailable: 0"


def _amount_faults(amounts: Json, at: str) -> Iterator[str]:
    for key, amount in amounts.items():
        if not (IS_SHARE(amount) if isinstance(amount, str) else amount >= 0):
            yield f"{at}.{key} must be a count such as 1, or a share such as 25%"


def _pod_faults(obj: Json, spec: Json) -> Iterator[str]:
    if group_kind(obj)[0] == "apps" and not obj["spec"].get("selector"):
        yield "spec.selector is missing"
    if group_kind(obj)[0] == "batch" and spec.get("restartPolicy") not in ("Never", "OnFailure"):
        yield "a Job's pods need restartPolicy: Never or OnFailure"
    volumes = {volume.get("name") for volume in spec.get("volumes", ())}
    volumes |= set(map(name_of, obj["spec"].get("volumeClaimTemplates", ())))
    for container in containers_of(spec):
        if not container.get("name"):
            yield "a container has no name"
        for mount in container.get("volumeMounts", ()):
            if mount.get("name") not in volumes:
                yield (
                    f"the container {container.get('name')} mounts {mount.get('name')}, "
                    "and no volume has that name"
                )
