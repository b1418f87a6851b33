"""Every device chain, followed link by link."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ...kube.quantity import UNIT
from ...placement.filters import Obstacle, barriers, boundless, shortages
from ...placement.nodes import NodeGroup, told_apart
from ...placement.pods import Lifetime, Pod
from ...spec.findings import error, listed, warning
from ..model.bundle import Bundle, Chain, Hint
from ..model.context import PlanContext
from ..model.inventory import PoolInventory
from ..model.labels import GPU
from ..model.pods import PlannedPod
from .obstacles import cause, daemon_fix


def inventory_of(
    context: PlanContext, addons: Sequence[Bundle], planned_pods: Iterable[PlannedPod]
) -> PoolInventory:
    inventory = PoolInventory({}, {name: [] for name in context.pools})
    for name, pool in context.pools.items():
        joined = pool.nodes()
        inventory.nodes[name] = replace(
            joined, labels={**joined.labels, **context.cloud.selector(context, pool)}
        )
    daemons = {(d.subject, d.pod.name): d.pod for d in planned_pods if d.pod.lifetime is Lifetime.DAEMON}
    for bundle in addons:
        for chain in bundle.chains:
            if broken := chain.blocked or _follow(inventory, bundle, chain, daemons):
                for key in (*chain.devices, *(label for step in chain.steps for label in step.labels)):
                    inventory.hints[chain.pool, key] = broken
    for name, pool in context.pools.items():
        if (
            pool.spec.autoscale
            and not pool.present
            and (devices := [d for d in inventory.devices(name) if d != GPU])
        ):
            message = (
                f"{name} scales to zero, and an empty pool advertises no {listed(devices)}, "
                "so pods that ask may not wake it"
            )
            fix = "; ".join(filter(None, ("set min: 1", context.cloud.scale_from_zero)))
            inventory.findings.append(warning("scale-from-zero", f"{pool.path}.autoscale.min", message, fix))
    return inventory


def _follow(
    inventory: PoolInventory, bundle: Bundle, chain: Chain, daemons: dict[tuple[str, str], Pod]
) -> Hint | None:
    """Grant what the chain gives, as far as it holds. Returns why it broke, if it did."""
    for step in chain.steps:
        nodes = inventory.nodes[chain.pool]
        if step.daemon:
            pod = daemons.get((bundle.subject, step.daemon))
            obstacles = _obstacles(pod, nodes) if pod else []
            if not pod or obstacles:
                why = listed(map(cause, obstacles)) or "would get none, since it is switched off"
                fix = daemon_fix(obstacles, bundle.owner)
                lost = f", and so offers no {listed(chain.devices)}" if chain.devices else ""
                message = f"the DaemonSet {step.daemon} misses the pool {chain.pool}, which {why}{lost}"
                inventory.findings.append(error("daemon-misses-pool", bundle.subject, message, fix))
                return Hint(f"has a broken device chain: {step.daemon} cannot run there", fix)
            inventory.links[chain.pool].append(pod)
        inventory.nodes[chain.pool] = replace(
            nodes, labels={**step.labels, **nodes.labels}, guesses={**step.guesses, **nodes.guesses}
        )
    nodes = inventory.nodes[chain.pool]
    advertised = {name: count * UNIT for name, count in chain.devices.items()}
    inventory.nodes[chain.pool] = replace(nodes, allocatable={**advertised, **nodes.allocatable})
    return None


def _obstacles(pod: Pod, nodes: NodeGroup) -> list[Obstacle]:
    found: Iterable[Obstacle] = (
        barrier for part in told_apart([nodes], [pod]) for barrier in barriers(pod.constraints, part)
    )
    return list(dict.fromkeys((*found, *shortages(pod.requests, boundless([pod]) | dict(nodes.allocatable)))))
