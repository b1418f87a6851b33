"""`addons.feast`, and the `featureStore` workload."""

from typing import Annotated, Literal

from pydantic import Field

from .addon import AddonSettings
from .fields import ImageName, Model, Text, matching
from .workload import BaseWorkload, Platforms, Schedule


class Feast(AddonSettings):
    """The Feast operator."""


class FeastCronJob(Model):
    """The job that applies and materializes features."""

    schedule: Schedule | None = Field(default=None, description="Left out, the job exists but is suspended.")
    image: ImageName | None = Field(
        default=None, description="Any image with kubectl. Defaults to the official one."
    )
    platforms: Platforms = Field(default=[], description="The architectures that `image` is built for.")


class FeatureStore(BaseWorkload):
    """A Feast feature store. Without a `namespace` it gets `feast-<name>`, which is deleted with it."""

    kind: Literal["featureStore"] = "featureStore"
    project: Annotated[
        Text, matching(r"[A-Za-z0-9][-\w]*", "a Feast project's name", "use letters, digits, - and _")
    ] = Field(description="The Feast project.")
    cron_job: FeastCronJob = Field(default_factory=FeastCronJob, description="Its scheduled job.")
