"""A pool as the stack describes it, resolved into the nodes that it will have."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from ..hardware.gpus import Gpu, VgpuProfile, gpu
from ..hardware.vm_sizes import VmSize, vm_sizes
from ..kube import names, quantity
from ..kube.taints import Taint
from ..placement.nodes import NodeGroup
from ..spec import AksCluster, GpuOperator, Machine, Pool, Stack
from ..spec.gpu_operator import CONTAINER, PASSTHROUGH, VARIANTS, VGPU, Variant
from . import labels
from .aks import nodes as aks


@dataclass(frozen=True)
class Hardware:
    """One node. `virtualization` is None where no source says."""

    cpu: int
    memory: int
    arch: str
    virtualization: bool | None
    nvlink: bool
    card: Gpu | None
    """Its NVIDIA GPU. Other makers' are no concern of the GPU Operator."""
    cards: int

    @classmethod
    def of_size(cls, size: VmSize) -> "Hardware":
        cards = 0 if size.gpu_model.startswith("AMD") else size.gpus or 0
        memory = round(size.memory_gib * quantity.GI)
        card = gpu(size.pci_id) if cards else None
        return cls(
            size.cpus * quantity.UNIT, memory, size.arch, size.virtualization, size.nvlink, card, cards
        )

    @classmethod
    def of_machine(cls, machine: Machine) -> "Hardware":
        nvidia = machine.gpus if machine.gpus and machine.gpus.pci_id.startswith("10DE:") else None
        card, cards = (gpu(nvidia.pci_id), nvidia.count) if nvidia else (None, 0)
        cpu, memory = round(machine.cpus * quantity.UNIT), quantity.parse(machine.memory)
        return cls(cpu, memory, machine.arch, machine.virtualization, machine.nvlink, card, cards)


@dataclass(frozen=True, eq=False)
class Shape:
    name: str
    spec: Pool
    stack: Stack

    @property
    def path(self) -> str:
        return f"pools.{self.name}"

    @property
    def hardware_path(self) -> str:
        return f"{self.path}.{'machine' if self.spec.machine else 'vmSize'}"

    @property
    def on_aks(self) -> bool:
        return isinstance(self.stack.cluster, AksCluster)

    @cached_property
    def size(self) -> VmSize | None:
        return vm_sizes().get(self.spec.vm_size.lower()) if self.spec.vm_size else None

    @property
    def size_name(self) -> str | None:
        return self.size.name if self.size else self.spec.vm_size

    @property
    def is_described(self) -> bool:
        return bool(self.spec.machine or self.size)

    @cached_property
    def hardware(self) -> Hardware:
        if self.spec.machine:
            return Hardware.of_machine(self.spec.machine)
        assert self.size, "only a described pool has hardware"
        return Hardware.of_size(self.size)

    @property
    def version(self) -> str:
        return self.spec.kubernetes_version or self.stack.cluster.kubernetes_version

    @property
    def present(self) -> int:
        return self.spec.autoscale.min if self.spec.autoscale else self.most

    @property
    def most(self) -> int:
        return self.spec.autoscale.max if self.spec.autoscale else self.spec.count or len(self.spec.nodes)

    @property
    def max_pods(self) -> int:
        return self.spec.max_pods or (aks.OVERLAY_MAX_PODS if self.on_aks else 110)

    @property
    def os_sku(self) -> str:
        return self.spec.os_sku or ("AzureLinux" if self.spec.hypervisor == "mshv" else "Ubuntu")

    @cached_property
    def variant(self) -> Variant | None:
        """How the GPU Operator hands out this pool's GPUs, if it does."""
        operator = self.stack.addons.gpu_operator or GpuOperator()
        if not self.hardware.card or operator.mode == "disabled":
            return None
        return VARIANTS[self.spec.gpu.variant] if self.spec.gpu.variant else default_variant(self.stack)

    @property
    def runs_vms(self) -> bool:
        return self.spec.vms or bool(self.variant and self.variant.for_vms)

    @cached_property
    def vgpu(self) -> VgpuProfile | None:
        """The profile of a vGPU pool, or None if its card has no such profile."""
        card = self.hardware.card
        if self.variant is not VGPU or not card:
            return None
        vendor, _, name = (self.spec.gpu.vgpu_profile or card.default_vgpu).rpartition("_")
        profile = next((p for p in card.vgpu_profiles().values() if p.name.lower() == name.lower()), None)
        return (
            profile._replace(mdev_name=f"{vendor.upper()} {profile.name}", confirmed=True)
            if profile and vendor
            else profile
        )

    @property
    def by_sriov(self) -> bool:
        card = self.hardware.card
        return self.variant is VGPU and (self.spec.gpu.vgpu_mechanism or (card and card.vgpu)) == "sriov"

    @cached_property
    def taints(self) -> tuple[Taint, ...]:
        return tuple(sorted({*map(Taint.parse, self.spec.taints), *[labels.SPOT] * self.spec.spot}))

    @property
    def selector(self) -> dict[str, str]:
        return {labels.POOL: self.name}

    @cached_property
    def own_labels(self) -> dict[str, str]:
        """The labels that Hardpoint derives."""
        return dict(self._own_labels())

    @property
    def marks(self) -> dict[str, str]:
        """The labels that Hardpoint puts on the nodes, or expects of nodes that it does not mark."""
        return dict(sorted((self.own_labels | self.spec.labels).items()))

    def _own_labels(self) -> Iterator[tuple[str, str]]:
        spec, card = self.spec, self.hardware.card
        yield labels.POOL, self.name
        if spec.hypervisor:
            yield from ((labels.HYPERLIGHT_ENABLED, "true"), (labels.HYPERVISOR, spec.hypervisor))
        if spec.spot:
            yield labels.SPOT.key, labels.SPOT.value
        if self.runs_vms:
            yield labels.VMS, "true"
        if self.variant:
            yield labels.GPU_WORKLOAD, self.variant.workload
        if self.variant is CONTAINER and spec.gpu.mig:
            yield labels.MIG_CONFIG, spec.gpu.mig
        if self.variant is CONTAINER and spec.gpu.time_slices:
            yield labels.SHARING_CONFIG, sharing_config(spec.gpu.time_slices)
        if self.vgpu:
            yield labels.VGPU_CONFIG, self.vgpu.name
        # These only inform, so nobody is made to put them on nodes by hand.
        if self.on_aks or spec.nodes:
            if spec.role == "system":
                yield labels.ROLE, spec.role
            if card and card.pci_id:
                yield from (
                    (labels.GPU_ID, card.pci_id.replace(":", "-")),
                    (labels.GPU_COUNT, str(self.hardware.cards)),
                )

    def nodes(self) -> NodeGroup:
        """The nodes as they join the cluster, before any add-on runs."""
        spec, hardware, cluster = self.spec, self.hardware, self.stack.cluster
        found = {names.OS: "linux", names.ARCH: hardware.arch}
        found |= {twin: found[key] for key, twin in names.BETA.items()}
        room: Mapping[str, int] = {"cpu": hardware.cpu, "memory": hardware.memory}
        zones = spec.zones
        if self.size_name:
            found[names.INSTANCE_TYPE] = self.size_name
            room = aks.allocatable(hardware.cpu, hardware.memory, self.max_pods)
        if isinstance(cluster, AksCluster):
            found |= aks.node_labels(spec, cluster.location, self.os_sku, hardware.cpu, bool(hardware.card))
            zones = [f"{cluster.location}-{zone}" for zone in zones] or ["0"]
        stated = spec.devices | (
            {"ephemeral-storage": spec.machine.storage} if spec.machine and spec.machine.storage else {}
        )
        allocatable = {**room, "pods": self.max_pods * quantity.UNIT} | {
            k: quantity.parse(v) for k, v in stated.items()
        }
        return NodeGroup(
            self.name,
            found | self.marks,
            self.taints,
            allocatable,
            self.present,
            self.most,
            spec.nodes,
            zones,
            spec.node_labels,
        )


def default_variant(stack: Stack) -> Variant:
    if named := (stack.addons.gpu_operator or GpuOperator()).variant:
        return VARIANTS[named]
    return CONTAINER if isinstance(stack.cluster, AksCluster) else PASSTHROUGH


def sharing_config(time_slices: int) -> str:
    return f"time-slices-{time_slices}"
