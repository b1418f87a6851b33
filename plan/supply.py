"""What each pool's nodes offer once the add-ons run: every device chain, followed link by link."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from ..kube.quantity import UNIT, is_device
from ..placement.filters import Obstacle, barriers, shortages
from ..placement.nodes import NodeGroup, told_apart
from ..placement.pods import Lifetime, Pod
from ..spec.findings import Finding, error, listed, warning
from .aks.pools import node_selector
from .bundle import Bundle, Chain, Hint
from .demands import Demand
from .labels import GPU
from .obstacles import cause, daemon_fix
from .site import Site


@dataclass
class Supply:
    """By pool: its nodes, the DaemonSets that its devices hang on, and why it lacks what it should have."""

    nodes: dict[str, NodeGroup]
    links: dict[str, list[Pod]]
    hints: dict[tuple[str, str], Hint] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    def devices(self, pool: str) -> dict[str, int]:
        return {
            name: amount // UNIT for name, amount in self.nodes[pool].allocatable.items() if is_device(name)
        }


def supply_of(site: Site, addons: Sequence[Bundle], demands: Iterable[Demand]) -> Supply:
    supply = Supply({}, {name: [] for name in site.pools})
    for name, pool in site.pools.items():
        joined = pool.nodes()
        supply.nodes[name] = replace(joined, labels={**joined.labels, **node_selector(site, pool)})
    daemons = {(d.subject, d.pod.name): d.pod for d in demands if d.pod.lifetime is Lifetime.DAEMON}
    for bundle in addons:
        for chain in bundle.chains:
            if broken := chain.blocked or _follow(supply, bundle, chain, daemons):
                for key in (*chain.devices, *(label for step in chain.steps for label in step.labels)):
                    supply.hints[chain.pool, key] = broken
    for name, pool in site.pools.items():
        if (
            pool.spec.autoscale
            and not pool.present
            and (devices := [d for d in supply.devices(name) if d != GPU])
        ):
            message = (
                f"{name} scales to zero, and an empty pool advertises no {listed(devices)}, "
                "so pods that ask may not wake it"
            )
            tried = "; Hardpoint sets the autoscaler's tags, but AKS does not document them" * site.on_aks
            supply.findings.append(
                warning("scale-from-zero", f"{pool.path}.autoscale.min", message, f"set min: 1{tried}")
            )
    return supply


def _follow(supply: Supply, bundle: Bundle, chain: Chain, daemons: dict[tuple[str, str], Pod]) -> Hint | None:
    """Grant what the chain gives, as far as it holds. Returns why it broke, if it did."""
    for step in chain.steps:
        nodes = supply.nodes[chain.pool]
        if step.daemon:
            pod = daemons.get((bundle.subject, step.daemon))
            obstacles = _obstacles(pod, nodes) if pod else []
            if not pod or obstacles:
                why = listed(map(cause, obstacles)) or "would get none, since it is switched off"
                fix = daemon_fix(obstacles, bundle.subject)
                lost = f", and so offers no {listed(chain.devices)}" if chain.devices else ""
                message = f"the DaemonSet {step.daemon} misses the pool {chain.pool}, which {why}{lost}"
                supply.findings.append(error("daemon-misses-pool", bundle.subject, message, fix))
                return Hint(f"has a broken device chain: {step.daemon} cannot run there", fix)
            supply.links[chain.pool].append(pod)
        supply.nodes[chain.pool] = replace(nodes, labels={**step.labels, **nodes.labels})
    nodes = supply.nodes[chain.pool]
    advertised = {name: count * UNIT for name, count in chain.devices.items()}
    supply.nodes[chain.pool] = replace(nodes, allocatable={**advertised, **nodes.allocatable})
    return None


def _obstacles(pod: Pod, nodes: NodeGroup) -> list[Obstacle]:
    found: Iterable[Obstacle] = (
        barrier for part in told_apart([nodes], [pod]) for barrier in barriers(pod.constraints, part)
    )
    return list(dict.fromkeys((*found, *shortages(pod.requests, nodes, nodes.allocatable))))
