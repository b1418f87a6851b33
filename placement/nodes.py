"""Groups of nodes that look alike to the scheduler."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..kube.names import HOSTNAME, ZONE
from ..kube.taints import Taint
from .pods import Pod
from .selectors import AT_RUN_TIME, NODE_NAME


@dataclass(frozen=True, eq=False)
class NodeGroup:
    """`present` nodes exist now, and the pool can grow to `most`."""

    pool: str
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    allocatable: Mapping[str, int]
    present: int
    most: int
    names: Sequence[str] = ()
    zones: Sequence[str] = ()
    node_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)


def told_apart(pools: Iterable[NodeGroup], pods: Iterable[Pod]) -> list[NodeGroup]:
    """Split pools by node name and zone, just as far as these pods can tell nodes apart."""
    asked = {requirement for pod in pods for requirement in pod.constraints.requirements()}
    names = {value for r in asked if r.key in (HOSTNAME, NODE_NAME) for value in r.values}
    keys = {requirement.key for requirement in asked}
    return [group for pool in pools for group in _split(pool, names, keys)]


def _split(pool: NodeGroup, names: set[str], keys: set[str]) -> Iterator[NodeGroup]:
    def part(name: str, zone: str | None, present: int, most: int) -> NodeGroup:
        own = {HOSTNAME: name, NODE_NAME: name} | ({ZONE: zone} if zone else {})
        return replace(
            pool, labels={**pool.labels, **own, **pool.node_labels.get(name, {})}, present=present, most=most
        )

    zone = AT_RUN_TIME if len(pool.zones) > 1 else next(iter(pool.zones), None)
    if pool.names:
        alike: dict[object, list[str]] = {}
        for name in pool.names:
            told = sorted(item for item in pool.node_labels.get(name, {}).items() if item[0] in keys)
            alike.setdefault(name if name in names else tuple(told), []).append(name)
        yield from (part(nodes[0], zone, len(nodes), len(nodes)) for nodes in alike.values())
    elif ZONE in keys and pool.zones:
        # Clouds deal a pool's nodes out over its zones in turn.
        for turn, zone in enumerate(pool.zones):
            present, most = (len(range(turn, size, len(pool.zones))) for size in (pool.present, pool.most))
            yield part(AT_RUN_TIME, zone, present, most)
    else:
        yield part(AT_RUN_TIME, zone, pool.present, pool.most)
