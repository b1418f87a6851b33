"""`addons.kubevirt`, and the `vm` workload."""

from typing import Literal

from pydantic import Field

from .addon import AddonSettings
from .fields import Bytes, LabelKey, Many, Model, Positive, Text, Whole, Word
from .pools import PciId
from .workload import BaseWorkload, Platforms


class HostDevice(Model):
    resource_name: LabelKey = Field(description="The name that VMs ask for.")
    external_resource_provider: bool | None = Field(default=None, description="Another plugin advertises it.")


class PciHostDevice(HostDevice):
    """As in the KubeVirt resource."""

    pci_vendor_selector: PciId = Field(description="Vendor and device.")


class MediatedDevice(HostDevice):
    """As in the KubeVirt resource."""

    mdev_name_selector: Text = Field(description="The driver's name for the type, such as `NVIDIA A10-12Q`.")


class PermittedHostDevices(Model):
    """Entries that follow Hardpoint's own."""

    pci_host_devices: list[PciHostDevice] = Field(
        default=[], description="Whole devices and virtual functions."
    )
    mediated_devices: list[MediatedDevice] = Field(
        default=[], description="Mediated devices, for `vgpu` only."
    )


class NodeMediatedDeviceTypes(Model):
    """As in the KubeVirt resource."""

    node_selector: dict[str, Text] = Field(description="The nodes that it applies to.")
    mediated_device_types: Many[Word] = Field(description="Types, such as `nvidia-222`.")


class MediatedDevicesConfiguration(Model):
    """Has KubeVirt create mediated devices, instead of NVIDIA's device manager."""

    enabled: bool | None = Field(default=None, description="False leaves mediated devices alone.")
    mediated_device_types: Many[Word] = Field(default=[], description="Types for every node.")
    node_mediated_device_types: list[NodeMediatedDeviceTypes] = Field(
        default=[], description="Types for some nodes."
    )


class KubeVirt(AddonSettings):
    """KubeVirt, for pools that run VMs."""

    permitted_host_devices: PermittedHostDevices = Field(
        default_factory=PermittedHostDevices, description="More devices that VMs may use."
    )
    mediated_devices_configuration: MediatedDevicesConfiguration = Field(
        default_factory=MediatedDevicesConfiguration, description="For `vgpu` only."
    )
    replace_defaults: bool = Field(default=False, description="Permit only the devices that you list.")
    cpu_allocation_ratio: Positive | None = Field(
        default=None, description="vCPUs per CPU requested; 10 if unset."
    )
    feature_gates: Many[Word] = Field(default=[], description="More feature gates.")
    smoke_vm: bool = Field(
        default=False, description="Keep one small VM on each VM pool, and wait for it to boot."
    )


class Vm(BaseWorkload):
    """A KubeVirt virtual machine."""

    kind: Literal["vm"] = "vm"
    image: Word = Field(description="A container disk.")
    platforms: Platforms = Field(default=[], description="The architectures that the disk is built for.")
    cpus: Positive = Field(default=1, description="vCPUs.")
    memory: Bytes = Field(default="1Gi", description="The guest's memory.")
    gpus: Whole = Field(default=0, le=64, description="GPUs or vGPUs. Their name follows from the pool.")
