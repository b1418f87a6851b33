"""What came of fitting pods onto one arrangement of nodes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from .bounds import Shortfall
from .layout import Layout, Move
from .nodes import NodeGroup
from .pods import Lifetime, Pod

NOW, AFTER_SCALING = "now", "after scaling up"


@dataclass
class Outcome:
    layout: Layout
    """Of the long-running pods."""
    eligible: Mapping[Pod, list[NodeGroup]]
    fits: dict[Pod, str] = field(default_factory=dict)
    """It has no entry for a pod that was not shown to fit."""
    shortfalls: list[Shortfall] = field(default_factory=list)
    """In each, the pod most to blame comes first."""
    undecided: list[Pod] = field(default_factory=list)
    runs: list[Sequence[Move]] = field(default_factory=list)
    """For each batch of Jobs that fits, where its pods go."""

    @property
    def is_settled(self) -> bool:
        return not self.shortfalls and not self.undecided

    def copies(self, residents: Iterable[Pod]) -> dict[str, dict[Pod, int]]:
        """By namespace, how many there are of each pod."""
        found: dict[str, dict[Pod, int]] = defaultdict(dict)
        for pod in (*self.eligible, *residents):
            is_daemon = pod.lifetime is Lifetime.DAEMON and pod in self.eligible
            found[pod.namespace][pod] = (
                sum(g.present for g in self.eligible[pod]) if is_daemon else pod.replicas
            )
        return found

    def note(self, moves: Iterable[Move], pods: Iterable[Pod], placed: Mapping[Pod, int]) -> None:
        on_added = {move.pod for move in moves if move.node.is_added}
        for pod in pods:
            if placed.get(pod) != pod.replicas:
                self.fits.pop(pod, None)
            elif pod in on_added:
                self.fits[pod] = AFTER_SCALING
