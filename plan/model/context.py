"""What every part of the plan may ask about the stack as a whole."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from ...kube import names
from ...kube.images import mirrored
from ...kube.objects import GroupKind, Json, group_kind
from ...kube.taints import Taint
from ...spec.reader import StackFile
from ...spec.stack import MIRROR_AUTH, Stack
from .kinds import ORDINARY, CustomKind
from .pool import ResolvedPool
from .resolved import Resolved

if TYPE_CHECKING:
    from .addon import Addon
    from .cloud import Cloud

MIRROR_SECRET = "hardpoint-mirror"


@dataclass(frozen=True, eq=False)
class PlanContext:
    resolved: Resolved
    cloud: "Cloud"
    addons: Sequence["Addon"]
    """All that are known, installed or not, in the order of installation."""
    pools: Mapping[str, ResolvedPool]
    described: Callable[[GroupKind], CustomKind | None]
    """The kinds that are no add-on's."""

    @property
    def source(self) -> StackFile:
        return self.resolved.source

    @property
    def stack(self) -> Stack:
        return self.source.stack

    @cached_property
    def kinds(self) -> dict[GroupKind, CustomKind]:
        return {key: kind for addon in self.addons for key, kind in addon.kinds.items()}

    def kind_of(self, obj: Json) -> CustomKind:
        key = group_kind(obj)
        return self.kinds.get(key) or self.described(key) or ORDINARY

    def is_plumbing(self, key: str) -> bool:
        """Whether an operator adds this label or device to pods by itself, so that nobody wrote it."""
        return any(names.is_under(key, *addon.plumbing) for addon in self.addons)

    @property
    def slug(self) -> str:
        """The stack's name, fit to be part of a name in Kubernetes or a cloud."""
        letters = (c if c.isascii() and c.isalnum() else "-" for c in self.source.name.lower()[:40])
        return "".join(letters).strip("-") or "stack"

    @property
    def mirror(self) -> str | None:
        return self.stack.mirror.registry if self.stack.mirror else None

    def image(self, image: str) -> str:
        return mirrored(image, self.mirror)

    @cached_property
    def pull_secrets(self) -> list[str]:
        named = self.stack.mirror.pull_secrets if self.stack.mirror else []
        return [*named, MIRROR_SECRET] if MIRROR_AUTH in self.source.secrets else list(named)

    @property
    def pull_secret_refs(self) -> list[Json]:
        return [{"name": name} for name in self.pull_secrets]

    @cached_property
    def operator_taints(self) -> list[Taint]:
        """What operators' own pods tolerate: the system pools' taints, or all if they would have no home."""
        pools = [pool for pool in self.pools.values() if pool.present]
        homes = [p for p in pools if p.spec.role == "system" or not any(taint.blocks for taint in p.taints)]
        return [taint for pool in homes or self.pools.values() for taint in pool.taints if taint.blocks]
