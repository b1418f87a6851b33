"""`addons.grove`, and the `podCliqueSet` workload."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from .addon import ChartSettings
from .fields import SORTED, Many, Model, Name, Positive, Whole
from .workload import BaseWorkload, Container

NO_GROUP = "none"


def _group(value: Any) -> Any:
    switch = str(value).lower()
    return {"true": "default", "false": NO_GROUP}.get(switch, value)


MnnvlGroup = Annotated[Name, BeforeValidator(_group), WithJsonSchema({"type": ["boolean", "string"]})]
_INHERITED = "`true`, `false` or an NVLink group's name. Left out, it is inherited."


class Grove(ChartSettings):
    """Grove, the operator behind `podCliqueSet` workloads."""


class Clique(Container):
    """Pods with one role."""

    replicas: Positive = Field(default=1, description="Its pods. Grove would turn 0 into 1.")
    pool: Name | None = Field(default=None, description="Overrides the set's pool.")
    mnnvl: MnnvlGroup | None = Field(default=None, description=_INHERITED)


class ScalingGroup(Model):
    """Cliques that scale together."""

    cliques: Annotated[Many[Name], Field(min_length=1)] = Field(description="Their names.")
    replicas: Positive = Field(default=1, description="Copies of them.")
    mnnvl: MnnvlGroup | None = Field(default=None, description=_INHERITED)


class PodCliqueSet(BaseWorkload):
    """A Grove PodCliqueSet."""

    kind: Literal["podCliqueSet"] = "podCliqueSet"
    replicas: Whole = Field(
        default=1, description="Copies of the whole set. Each has its own NVLink domains."
    )
    cliques: Annotated[dict[Name, Clique], Field(min_length=1), SORTED] = Field(description="By name.")
    scaling_groups: Annotated[dict[Name, ScalingGroup], SORTED] = Field(default={}, description="By name.")
    mnnvl: MnnvlGroup | None = Field(default=None, description="`true`, `false` or an NVLink group's name.")
