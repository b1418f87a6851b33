"""What each pool's nodes offer once the add-ons run."""

from dataclasses import dataclass, field

from ...kube.quantity import UNIT, is_device
from ...placement.nodes import NodeGroup
from ...placement.pods import Pod
from ...spec.findings import Finding
from .bundle import Hint


@dataclass
class PoolInventory:
    """By pool: its nodes, the DaemonSets that its devices hang on, and why it lacks what it should have."""

    nodes: dict[str, NodeGroup]
    links: dict[str, list[Pod]]
    hints: dict[tuple[str, str], Hint] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    def devices(self, pool: str) -> dict[str, int]:
        return {
            name: amount // UNIT for name, amount in self.nodes[pool].allocatable.items() if is_device(name)
        }
