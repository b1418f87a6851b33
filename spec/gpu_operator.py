"""`addons.gpuOperator`."""

from typing import Annotated, Literal

from pydantic import Field

from .addon import ChartSettings
from .fields import Many, Model, ObjectName, Version, Word, one_of
from .variants import CONTAINER, PASSTHROUGH, VARIANTS, VGPU, GpuVariant

DriverOwner = Literal["operator", "host"]
MigStrategy = Literal["single", "mixed"]


class VgpuManager(Model):
    """Your build of NVIDIA's licensed vGPU host driver."""

    repository: Word | None = Field(default=None, description="Where you pushed it.")
    version: Version | None = Field(
        default=None, description="Its tag, less the OS suffix that the operator adds."
    )
    image: Word = Field(default="vgpu-manager", description="Its name.")
    image_pull_secrets: Many[ObjectName] = Field(
        default=[], description="Secrets in the operator's namespace."
    )


class VgpuDeviceManager(Model):
    """NVIDIA's creator of mediated devices."""

    enabled: bool = Field(default=False, description="Let it create each pool's `vgpuProfile`.")


class GpuOperator(ChartSettings):
    """The NVIDIA GPU Operator, for pools with NVIDIA GPUs."""

    variant: GpuVariant | None = Field(
        default=None,
        description="; ".join(f"`{v.name}` {v.purpose}" for v in VARIANTS.values())
        + f". Unset, it is `{CONTAINER.name}` on AKS and `{PASSTHROUGH.name}` elsewhere.",
    )
    driver: Annotated[DriverOwner, one_of(DriverOwner)] | None = Field(
        default=None,
        description=(
            "Who installs the driver for pods. Defaults to `operator`, or `host` if pools say `hostDriver`."
        ),
    )
    mig_strategy: Annotated[MigStrategy, one_of(MigStrategy)] = Field(
        default="single",
        description="`single` calls slices `nvidia.com/gpu`; `mixed`, `nvidia.com/mig-<profile>`.",
    )
    vgpu_manager: VgpuManager = Field(default_factory=VgpuManager, description=f"Required by `{VGPU.name}`.")
    vgpu_device_manager: VgpuDeviceManager = Field(
        default_factory=VgpuDeviceManager, description="For vGPU by mdev."
    )
