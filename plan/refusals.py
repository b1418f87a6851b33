"""Why a pod lands nowhere, pool by pool, and the smallest change that would let it land."""

from collections.abc import Mapping, Sequence

from ..hardware.vm_sizes import VmSize
from ..kube.names import did_you_mean
from ..kube.quantity import is_device, show
from ..placement.filters import Absent, Clash, Obstacle, TooLarge, Unmatched, Untolerated
from ..placement.pods import Pod
from ..spec.findings import Finding, error, listed
from .addons import ADDONS
from .aks.nodes import allocatable
from .bundle import Hint
from .demands import Demand
from .labels import POOL
from .obstacles import cause
from .pool_rules import another_size
from .shapes import Hardware, Shape
from .site import Site
from .supply import Supply

_MOST_LINES = 8
# How far an obstacle is from being fixed. The nearest pool gives the code and the fix.
_DISTANCE = {Untolerated: 1, Clash: 2, TooLarge: 3, Absent: 6, Unmatched: 8}


def refusal(
    site: Site, supply: Supply, demand: Demand, obstacles: Mapping[str, Sequence[Obstacle]]
) -> Finding:
    def hint(pool: str, obstacle: Obstacle) -> Hint | None:
        return _hint(site.pools[pool], supply, obstacle)

    pools = _nearest_first(site, obstacles)
    by_reason: dict[str, list[str]] = {}
    for pool in pools:
        causes = (found.cause if (found := hint(pool, o)) else cause(o) for o in obstacles[pool])
        by_reason.setdefault("; ".join(dict.fromkeys(causes)), []).append(pool)
    lines = [f"{listed(names)}: {reason}" for reason, names in by_reason.items()]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES} more reasons on other pools"]
    message = "\n".join((_headline(demand.pod), *lines))

    nearest, remaining = site.pools[pools[0]], obstacles[pools[0]]
    fixes = (
        found.fix if (found := hint(nearest.name, o)) else _fix(o, demand, nearest, supply) for o in remaining
    )
    fix = "; and ".join(dict.fromkeys(fixes))
    first = max(remaining, key=lambda obstacle: _DISTANCE[type(obstacle)])
    if isinstance(first, Absent) or hint(nearest.name, first):
        return error("device-missing", demand.subject, message, fix)
    if isinstance(first, Unmatched):
        return error("selector-unmatched", demand.subject, message, fix)
    if isinstance(first, Untolerated):
        return error("taint-not-tolerated", demand.subject, message, fix)
    if isinstance(first, TooLarge):
        return error("pod-too-large", demand.subject, message, fix)
    return error("daemon-clash", demand.subject, message, fix)


def _nearest_first(site: Site, obstacles: Mapping[str, Sequence[Obstacle]]) -> list[str]:
    """If the pod names its pool, the others are not worth a line."""

    def is_passed_over(pool: str) -> bool:
        return any(isinstance(o, Unmatched) and o.requirement.key == POOL for o in obstacles[pool])

    def distance(pool: str) -> tuple[int, bool]:
        # Of two pools that lack a device, the nearer is the one that has the hardware.
        equipped = site.pools[pool].hardware.card or site.pools[pool].spec.hypervisor
        return sum(_DISTANCE[type(obstacle)] for obstacle in obstacles[pool]), not equipped

    return sorted([pool for pool in obstacles if not is_passed_over(pool)] or obstacles, key=distance)


def _headline(pod: Pod) -> str:
    """KubeVirt's own labels and devices are left out: nobody wrote them."""
    selected = [r for r in pod.constraints.selector if r.key != POOL and "kubevirt.io/" not in r.key]
    unsaid = pod.requests.keys() - {requirement.key for requirement in selected}
    devices = sorted(name for name in unsaid if is_device(name) and "kubevirt.io/" not in name)
    wants = [
        f"{verb} {listed(what)}" for verb, what in (("selects", selected), ("asks for", devices)) if what
    ]
    return f"{pod.name} cannot run on any pool" + (f": it {listed(wants)}" if wants else "")


def _hint(pool: Shape, supply: Supply, obstacle: Obstacle) -> Hint | None:
    """What an add-on knows of why the pool lacks a device or label."""
    if not isinstance(obstacle, Absent | Unmatched):
        return None
    key = obstacle.resource if isinstance(obstacle, Absent) else obstacle.requirement.key
    from_addons = (addon.hint(pool, key) for addon in ADDONS)
    return supply.hints.get((pool.name, key)) or next(filter(None, from_addons), None)


def _fix(obstacle: Obstacle, demand: Demand, pool: Shape, supply: Supply) -> str:
    match obstacle:
        case Untolerated(taint) if demand.owner["kind"] == "FeatureStore":
            return f"add an untainted pool: the Feast operator's pods cannot tolerate {taint.key}"
        case Untolerated(taint) if demand.subject.startswith("workloads."):
            return f"set pool: {pool.name}, which tolerates its taints, or add a toleration for {taint}"
        case Untolerated(taint):
            return f"add a toleration for {taint}"
        case Unmatched(requirement, _):
            fix = f"change the selector on {requirement.key}, or label the pool {pool.name} to match"
            known = {
                f"{key}={value}" for nodes in supply.nodes.values() for key, value in nodes.labels.items()
            }
            return (
                fix
                if str(requirement) in known
                else did_you_mean(str(requirement), _like(requirement.key, known), fix, 1)
            )
        case Absent(resource):
            offered = listed(
                name for name in supply.devices(pool.name) if name.split("/")[0] == resource.split("/")[0]
            )
            return (
                f"ask for {offered}, which {pool.name} offers"
                if offered
                else f"if your own plugin advertises {resource}, list it under {pool.path}.devices"
            )
        case TooLarge(resource, wanted, free):
            taken = supply.nodes[pool.name].allocatable[resource] - free
            return (
                f"ask for at most {show(resource, free)} {resource}, "
                f"or {_larger(pool, resource, wanted + taken)}"
            )
        case Clash():
            return "change its host port or anti-affinity"


def _like(key: str, labels: set[str]) -> list[str]:
    """Labels that could be what a selector on `key` meant: those of about the same length of key."""
    return sorted(
        label for label in labels if abs(len(label.partition("=")[0]) - len(key)) <= 2 and "<" not in label
    )


def _larger(pool: Shape, resource: str, needed: int) -> str:
    def suits(size: VmSize) -> bool:
        other, own = Hardware.of_size(size), pool.hardware
        keeps = other.virtualization or not (pool.spec.hypervisor or pool.runs_vms)
        return (
            bool(keeps)
            and other.arch == own.arch
            and allocatable(other.cpu, other.memory, pool.max_pods)[resource] >= needed
        )

    otherwise = f"give {pool.name} larger nodes"
    return another_size(pool, suits, otherwise) if resource in ("cpu", "memory") else otherwise
