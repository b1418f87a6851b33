"""What the planner needs to know of a kind of cluster. It never asks which kind it is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from ...hardware.vm_sizes import VmSize
from ...kube.names import ZONE
from ...kube.objects import Json
from ...kube.taints import Taint
from ...spec.findings import Finding
from ...spec.reader import StackFile
from .bundle import Bundle
from .context import PlanContext
from .inventory import PoolInventory
from .pods import EligiblePools
from .pool import ResolvedPool

if TYPE_CHECKING:
    from .program import DeclaredPools, Program


class PoolIdentity(NamedTuple):
    """What a cloud will not change about a pool."""

    fixed: Mapping[str, Any] = {}
    """Fields whose change rotates it."""
    inline: bool = False
    """It is part of the cluster, and cannot rotate or go."""
    quota_family: str | None = None


class Cloud(ABC):
    """One is made from each stack's `cluster`. The defaults are those of plain Kubernetes."""

    vendor: ClassVar[str] = "the cloud"
    max_pods: ClassVar[int] = 110
    version_skew: ClassVar[int] = 3
    """How many minor versions a pool may lag."""
    spot_taint: ClassVar[Taint]
    """Spot nodes have this label too."""
    virtual_gpus: ClassVar[bool] = False
    """Its GPU nodes are VMs, which can neither pass a card on nor reset one."""
    gpu_runtime: ClassVar[str | None] = None
    """The container runtime of GPU nodes that come with their driver, if it is not their default."""
    toolkit_env: ClassVar[Mapping[str, str]] = {}
    """What NVIDIA's container toolkit must be told of its nodes."""
    key_names: ClassVar[Mapping[str, str]] = {}
    """The stack keys behind fixed fields, where their names differ."""
    labels_pools: ClassVar[bool] = True
    """Its nodes have the labels that Hardpoint derives."""
    no_gpu_vms: ClassVar[str] = ""
    """Why no other instance type would let VMs have GPUs."""
    zone_keys: ClassVar[Sequence[str]] = (ZONE,)
    """The labels whose value is a node's zone."""
    no_zone: ClassVar[str] = ""
    """Their value on a node that is in none."""
    scale_from_zero: ClassVar[str] = ""
    """What there is to add about waking an empty pool."""
    list_prices: ClassVar[str] = ""
    """Whose they are, and of when."""
    replacement: ClassVar[str] = ""
    """What there is to add about replacing the cluster."""

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    @classmethod
    def declared_in(cls, program: "Program") -> "DeclaredPools | None":
        """A cluster of this kind that someone's own program declares. Raises Refused."""
        return None

    @property
    def version(self) -> str:
        return str(self.settings.kubernetes_version)

    @property
    def tolerates_devices(self) -> bool:
        """Whether admission lets a pod tolerate the taints that are named after its devices."""
        return False

    @property
    def registry(self) -> str | None:
        """The name of a container registry that the stack creates."""
        return None

    def read(self, source: StackFile) -> Iterable[Finding]:
        """Its part in resolving a stack: faults that only reading something else can show."""
        return ()

    @abstractmethod
    def instance_types(self) -> Mapping[str, VmSize]:
        """By name, in lower case."""

    def price(self, size: VmSize) -> float | None:
        """Its list price here, in dollars an hour."""
        return None

    def alternatives(self, pool: ResolvedPool) -> Iterable[VmSize]:
        """The other instance types that could serve for what the pool is for."""
        return ()

    def allocatable(self, cpu: int, memory: int, max_pods: int) -> dict[str, int]:
        """What is left of an instance type for pods."""
        return {"cpu": cpu, "memory": memory}

    def limits(self, pool: ResolvedPool) -> dict[str, int]:
        """What else a node can never exceed, such as its number of disks."""
        return {}

    def likely(self, pool: ResolvedPool) -> dict[str, int]:
        """What its own pods and files probably leave of a node, by figures that it does not publish."""
        return {}

    def surge(self, pool: ResolvedPool) -> int | None:
        """How many nodes it adds while it upgrades the pool. None if the stack does not upgrade nodes."""
        return None

    def waits_for_drains(self, context: PlanContext, pool: ResolvedPool) -> bool:
        """Whether a drain that hangs fails its upgrade of the pool."""
        return self.surge(pool) is not None

    def own_pods(self) -> Iterable[Json]:
        """Its estimated Deployments."""
        return ()

    def marks(self, pool: ResolvedPool) -> bool:
        """Whether the stack puts the pool's labels and taints on its nodes."""
        return True

    def node_labels(self, pool: ResolvedPool) -> dict[str, str]:
        return {}

    def zones(self, pool: ResolvedPool) -> Sequence[str]:
        return pool.spec.zones

    def node_image(self, pool: ResolvedPool) -> str | None:
        """The release of its OS, where that is known."""
        return None

    def selector(self, context: PlanContext, pool: ResolvedPool) -> dict[str, str]:
        """Selects the pool's nodes, but not those of a predecessor that is still being rotated out."""
        return pool.selector

    def objects(self, context: PlanContext) -> Iterable[Json]:
        """What the cluster comes with."""
        return ()

    @abstractmethod
    def bundles(self, context: PlanContext, inventory: PoolInventory) -> Iterable[Bundle]:
        """The resources that make the cluster and its pools, or adopt them."""

    def findings(self, context: PlanContext) -> Iterable[Finding]:
        return ()

    def review(self, context: PlanContext, eligible: EligiblePools) -> Iterable[Finding]:
        """Faults that the scheduler would not notice."""
        return ()

    def sticky_keys(self, context: PlanContext) -> Iterable[str]:
        """The stack keys whose values it would keep, if they were removed."""
        return ()

    @abstractmethod
    def identity(self, context: PlanContext) -> Json:
        """What makes it this cluster and no other. Records store it."""

    def pool_identity(self, context: PlanContext, pool: ResolvedPool) -> PoolIdentity:
        return PoolIdentity()
