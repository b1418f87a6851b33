"""What a workload needs in order to serve: ports, health, replicas that scale, and volumes."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from .fields import Bytes, Model, ObjectName, Positive, Text, invalid, matching

Port = Annotated[Positive, Field(le=65535)]
PortName = Annotated[
    str,
    matching(
        r"(?=.{1,15}$)(?=.*[a-z])[a-z0-9]+(-[a-z0-9]+)*",
        "a port's name",
        "use up to 15 lower-case letters, digits and dashes",
    ),
]
MountPath = Annotated[
    str, matching(r"(/[^/:\s]+)+/?", "a mount path", "write an absolute path, such as /data")
]


class Health(Model):
    """A pod gets traffic while this passes. It has ten minutes to start, and is restarted if it fails."""

    path: Annotated[Text, matching(r"/\S*", "a URL's path", "start it with /")] | None = Field(
        default=None, description="For an HTTP GET. Left out, the port only has to accept a connection."
    )
    port: Annotated[Text, BeforeValidator(str)] | None = Field(
        default=None, description="A name from `ports`, or a number. It may be left out if there is only one."
    )


class Autoscaling(Model):
    """A HorizontalPodAutoscaler, on CPU."""

    min: Positive = Field(default=1, description="The fewest replicas. They must fit.")
    max: Positive = Field(description="The most replicas.")
    cpu_percent: Positive = Field(default=70, description="The use that it aims at, of the `cpu` request.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min > self.max:
            raise invalid(f"min is {self.min}, above max", "swap them", at="min")
        return self


class Mount(Model):
    """One of `size`, `memory` and `claim`."""

    size: Bytes | None = Field(
        default=None,
        description="A new claim. One replica keeps it. Of several, each pod has its own, and loses it.",
    )
    shared: bool = Field(default=False, description="All replicas keep one `ReadWriteMany` claim instead.")
    storage_class: ObjectName | None = Field(default=None, description="Defaults to the cluster's.")
    memory: Bytes | None = Field(
        default=None,
        description="Memory, as for `/dev/shm`. What is used of it counts against the pod's limit.",
    )
    claim: ObjectName | None = Field(default=None, description="A claim that something else makes.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if len(self.was_set("size", "memory", "claim")) != 1:
            raise invalid("a volume has one of size, memory and claim", "give exactly one of them")
        if not self.size and (unused := self.was_set("shared", "storage_class")):
            raise invalid(f"{unused[0]} goes only with size", "remove it", at=unused[0])
        return self
