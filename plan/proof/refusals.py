"""Why a pod lands nowhere, pool by pool, and the smallest change that would let it land."""

from collections.abc import Mapping, Sequence
from functools import partial

from ...hardware.vm_sizes import VmSize
from ...kube.names import did_you_mean
from ...kube.quantity import at_most, is_device, show
from ...placement.filters import Absent, Clash, Obstacle, TooLarge, Unmatched, Untolerated
from ...placement.pods import Pod
from ...spec.findings import Finding, error, listed
from ..model.bundle import Hint, OwnerKind
from ..model.context import PlanContext
from ..model.inventory import PoolInventory
from ..model.labels import POOL
from ..model.pods import PlannedPod
from ..model.pool import Hardware, ResolvedPool
from ..pools.rules import another_size
from .obstacles import cause, in_words

_MOST_LINES = 8
# How far an obstacle is from being fixed. The nearest pool gives the code and the fix.
_DISTANCE = {Untolerated: 1, Clash: 2, TooLarge: 3, Absent: 6, Unmatched: 8}


def refusal(
    context: PlanContext,
    inventory: PoolInventory,
    planned: PlannedPod,
    obstacles: Mapping[str, Sequence[Obstacle]],
) -> Finding:
    def hint(pool: str, obstacle: Obstacle) -> Hint | None:
        return _hint(context, context.pools[pool], inventory, obstacle)

    pools = _nearest_first(context, obstacles)
    by_reason: dict[str, list[str]] = {}
    for pool in pools:
        causes = (found.cause if (found := hint(pool, o)) else cause(o) for o in obstacles[pool])
        by_reason.setdefault("; ".join(dict.fromkeys(causes)), []).append(pool)
    lines = [f"{listed(names)}: {reason}" for reason, names in by_reason.items()]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES} more reasons on other pools"]
    nearest, remaining = context.pools[pools[0]], obstacles[pools[0]]
    message = "\n".join((_headline(context, planned.pod, remaining), *lines))

    fixes = (
        found.fix
        if (found := hint(nearest.name, o))
        else _fix(context, o, remaining, planned, nearest, inventory)
        for o in remaining
    )
    fix = "; and ".join(dict.fromkeys(fixes))
    first = max(remaining, key=lambda obstacle: _DISTANCE[type(obstacle)])
    if isinstance(first, Absent) or hint(nearest.name, first):
        return error("device-missing", planned.subject, message, fix)
    if isinstance(first, Unmatched):
        return error("selector-unmatched", planned.subject, message, fix)
    if isinstance(first, Untolerated):
        return error("taint-not-tolerated", planned.subject, message, fix)
    if isinstance(first, TooLarge):
        return error("pod-too-large", planned.subject, message, fix)
    return error("daemon-clash", planned.subject, message, fix)


def _nearest_first(context: PlanContext, obstacles: Mapping[str, Sequence[Obstacle]]) -> list[str]:
    """If the pod names its pool, the others are not worth a line."""

    def is_passed_over(pool: str) -> bool:
        return any(isinstance(o, Unmatched) and o.requirement.key == POOL for o in obstacles[pool])

    def distance(pool: str) -> tuple[int, bool]:
        # Of two pools that lack a device, the nearer is the one that has the hardware.
        equipped = context.pools[pool].hardware.card or context.pools[pool].spec.hypervisor
        return sum(_DISTANCE[type(obstacle)] for obstacle in obstacles[pool]), not equipped

    return sorted([pool for pool in obstacles if not is_passed_over(pool)] or obstacles, key=distance)


def _headline(context: PlanContext, pod: Pod, nearest: Sequence[Obstacle]) -> str:
    selected = [r for r in pod.constraints.selector if r.key != POOL and not context.is_plumbing(r.key)]
    excess = {o.resource: o.wanted for o in nearest if isinstance(o, TooLarge)}
    unsaid = pod.requests.keys() - excess.keys() - {requirement.key for requirement in selected}
    asked = [
        *(f"{show(name, amount)} {in_words(name)}" for name, amount in excess.items()),
        *sorted(name for name in unsaid if is_device(name) and not context.is_plumbing(name)),
    ]
    wants = [f"{verb} {listed(what)}" for verb, what in (("selects", selected), ("asks for", asked)) if what]
    return f"{pod.name} cannot run on any pool" + (f": it {listed(wants)}" if wants else "")


def _hint(
    context: PlanContext, pool: ResolvedPool, inventory: PoolInventory, obstacle: Obstacle
) -> Hint | None:
    """What an add-on knows of why the pool lacks a device or label."""
    if not isinstance(obstacle, Absent | Unmatched):
        return None
    key = obstacle.resource if isinstance(obstacle, Absent) else obstacle.requirement.key
    from_addons = (addon.hint(pool, key) for addon in context.addons)
    return inventory.hints.get((pool.name, key)) or next(filter(None, from_addons), None)


def _fix(
    context: PlanContext,
    obstacle: Obstacle,
    all_there: Sequence[Obstacle],
    planned: PlannedPod,
    pool: ResolvedPool,
    inventory: PoolInventory,
) -> str:
    match obstacle:
        case Untolerated(taint) if why := context.kind_of(planned.written).tolerates:
            return f"add an untainted pool: {why} {taint.key}"
        case Untolerated(taint) if planned.owner.kind is OwnerKind.WORKLOAD:
            return f"set pool: {pool.name}, which tolerates its taints, or add a toleration for {taint}"
        case Untolerated(taint):
            return f"add a toleration for {taint}"
        case Unmatched(requirement, _, volume) if volume:
            return f"let it run on nodes with {requirement}, or give it a volume that {pool.name} can reach"
        case Unmatched(requirement, _):
            fix = f"change the selector on {requirement.key}, or label the pool {pool.name} to match"
            known = {
                f"{key}={value}" for nodes in inventory.nodes.values() for key, value in nodes.labels.items()
            }
            return (
                fix
                if str(requirement) in known
                else did_you_mean(str(requirement), _like(requirement.key, known), fix, 1)
            )
        case Absent(resource):
            offered = listed(
                name for name in inventory.devices(pool.name) if name.split("/")[0] == resource.split("/")[0]
            )
            return (
                f"ask for {offered}, which {pool.name} offers"
                if offered
                else f"if your own plugin advertises {resource}, list it under {pool.path}.devices"
            )
        case TooLarge():
            return _smaller_or_larger(
                context, [o for o in all_there if isinstance(o, TooLarge)], pool, inventory
            )
        case Clash():
            return "change its host port or anti-affinity"


def _like(key: str, labels: set[str]) -> list[str]:
    """Labels that could be what a selector on `key` meant: those of about the same length of key."""
    return sorted(
        label for label in labels if abs(len(label.partition("=")[0]) - len(key)) <= 2 and "<" not in label
    )


def _smaller_or_larger(
    context: PlanContext, obstacles: Sequence[TooLarge], pool: ResolvedPool, inventory: PoolInventory
) -> str:
    """One size must do for all that the pod is short of, and keep what it has enough of."""
    wholes = context.cloud.limits(pool) | dict(inventory.nodes[pool.name].allocatable)
    asks, needed = [], {}
    for resource, wanted, free in obstacles:
        # Following this must not end in a warning about the cloud's own pods.
        safe = free - (wholes[resource] - context.cloud.likely(pool).get(resource, wholes[resource]))
        asks.append(f"{at_most(resource, safe)} {in_words(resource)}")
        needed[resource] = wanted + wholes[resource] - safe
    fix = f"give {pool.name} larger nodes"
    if needed.keys() <= {"cpu", "memory"}:
        least = {resource: wholes[resource] for resource in ("cpu", "memory")} | needed
        fix = another_size(pool, partial(_suits, pool, least), fix)
    return f"ask for at most {listed(asks)}, or {fix}"


def _suits(pool: ResolvedPool, needed: Mapping[str, int], size: VmSize) -> bool:
    other = Hardware.of_size(size)
    room = pool.cloud.allocatable(other.cpu, other.memory, pool.max_pods)
    return (
        all(room[resource] >= amount for resource, amount in needed.items())
        and other.arch == pool.hardware.arch
        and bool(other.virtualization or not (pool.spec.hypervisor or pool.runs_vms))
        and other.cards >= pool.hardware.cards
        and (not (pool.size and pool.size.gpus) or size.gpu_model == pool.size.gpu_model)
    )
