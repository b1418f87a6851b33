"""What every part of the plan may ask about the stack as a whole."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..kube.images import mirrored
from ..kube.objects import Json
from ..kube.taints import Taint, tolerating
from ..spec import AksCluster, GpuOperator, Stack, StackFile
from ..spec.gpu_operator import CONTAINER
from ..spec.stack import MIRROR_AUTH
from .shapes import Shape

MIRROR_SECRET = "hardpoint-mirror"


@dataclass(frozen=True, eq=False)
class Site:
    source: StackFile

    @property
    def stack(self) -> Stack:
        return self.source.stack

    @property
    def on_aks(self) -> bool:
        return isinstance(self.stack.cluster, AksCluster)

    @cached_property
    def pools(self) -> dict[str, Shape]:
        return {name: Shape(name, pool, self.stack) for name, pool in self.stack.pools.items()}

    @property
    def slug(self) -> str:
        """The stack's name, fit to be part of a Kubernetes or Azure name."""
        letters = (c if c.isascii() and c.isalnum() else "-" for c in self.source.name.lower()[:40])
        return "".join(letters).strip("-") or "stack"

    def file(self, path: str) -> Path:
        return self.source.folder / (Path(path).expanduser() if path.startswith("~/") else path)

    @property
    def mirror(self) -> str | None:
        return self.stack.mirror.registry if self.stack.mirror else None

    def image(self, image: str) -> str:
        return mirrored(image, self.mirror)

    @cached_property
    def pull_secrets(self) -> list[str]:
        named = self.stack.mirror.pull_secrets if self.stack.mirror else []
        return [*named, *[MIRROR_SECRET] * (MIRROR_AUTH in self.source.secrets)]

    @property
    def pull_secret_refs(self) -> list[Json]:
        return [{"name": name} for name in self.pull_secrets]

    @cached_property
    def operator_taints(self) -> list[Taint]:
        """What operators' own pods tolerate: the system pools' taints, or all if they would have no home."""
        pools = [pool for pool in self.pools.values() if pool.present]
        homes = [p for p in pools if p.spec.role == "system" or not any(taint.blocks for taint in p.taints)]
        return [taint for pool in homes or self.pools.values() for taint in pool.taints if taint.blocks]

    @cached_property
    def gpu_driver(self) -> str:
        """Who installs the NVIDIA driver on pools whose GPUs go to pods."""
        operator = self.stack.addons.gpu_operator or GpuOperator()
        says = {pool.spec.gpu.host_driver for pool in self.pools.values() if pool.variant is CONTAINER}
        on_host = operator.mode == "disabled" or (True in says and False not in says)
        return operator.driver or ("host" if on_host else "operator")


def tolerations_for(pools: Iterable[Shape], already: Iterable[Json] = ()) -> list[Json]:
    return tolerating((taint for pool in pools for taint in pool.taints), already)
