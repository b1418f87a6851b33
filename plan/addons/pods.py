"""Pod specs for the pods that charts and operators make."""

from collections.abc import Mapping
from typing import Any

from ...kube.objects import Json, filled


def modelled_pod(
    image: str, placed: Mapping[str, Any], resources: Json | None = None, *init_images: str
) -> Json:
    """A pod that takes its placement from `placed`, a block of chart values or of a custom resource."""
    keys = ("nodeSelector", "tolerations", "affinity", "topologySpreadConstraints", "schedulerName")
    return filled(
        **{key: placed.get(key) for key in keys},
        initContainers=[{"name": f"init-{index}", "image": image} for index, image in enumerate(init_images)],
        containers=[
            filled(
                name="main",
                image=image,
                env=placed.get("env"),
                resources=resources or placed.get("resources"),
            )
        ],
    )


def requests(cpu: str, memory: str) -> Json:
    return {"requests": {"cpu": cpu, "memory": memory}}
