"""Groups of nodes that look alike to the scheduler."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..kube.names import HOSTNAME, ZONE
from ..kube.quantity import is_device
from ..kube.taints import Taint
from .pods import Pod
from .selectors import AT_RUN_TIME, NODE_NAME, Requirement

_UNLISTED = "<not a listed node>"


@dataclass(frozen=True, eq=False)
class NodeGroup:
    """`present` nodes exist now, and the pool can grow to `most`. The first of them may have `names`."""

    pool: str
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    allocatable: Mapping[str, int]
    present: int
    most: int
    names: Sequence[str] = ()
    zones: Sequence[str] = ()
    node_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    zone_keys: Sequence[str] = (ZONE,)
    """The labels whose value is a node's zone."""
    likely: Mapping[str, int] = field(default_factory=dict)
    """What pods probably get, where that is less than `allocatable` by figures that are not certain."""
    guesses: Mapping[str, Callable[[Requirement], bool]] = field(default_factory=dict)
    """For labels that are set at run time, whether a requirement could be met at all."""
    is_odd: bool = False
    """These are the nodes left over when each zone has its share, so their zones are not known."""

    @cached_property
    def heft(self) -> tuple[int, int, int]:
        """Orders nodes by what is likely to be wasted on one: its kinds of device, then its size."""
        devices = sum(map(is_device, self.allocatable))
        return devices, self.allocatable.get("cpu", 0), self.allocatable.get("memory", 0)

    def domain(self, key: str) -> str | None:
        """Nodes whose label is set at run time are taken to share its value with their pool, and no other."""
        value = self.labels.get(key)
        return f"{value} {self.pool}" if value == AT_RUN_TIME else value

    def in_zone(self, zone: str) -> "NodeGroup":
        unsettled = (key for key in self.zone_keys if self.labels.get(key, AT_RUN_TIME) == AT_RUN_TIME)
        return replace(self, labels={**self.labels, **dict.fromkeys(unsettled, zone)})


def keys_asked(pods: Iterable[Pod]) -> set[str]:
    """The labels by which these pods tell nodes apart."""
    return {key for pod in pods for key in (*(r.key for r in _requirements(pod)), *pod.topology_keys)}


def _requirements(pod: Pod) -> Iterator[Requirement]:
    yield from pod.constraints.requirements()
    yield from (r for stock in pod.stocks for volume in stock for term in volume.nodes or () for r in term)


def told_apart(
    pools: Sequence[NodeGroup], pods: Sequence[Pod], residents: Sequence[Pod] = (), also: Iterable[str] = ()
) -> list[NodeGroup]:
    """Split pools by their nodes' names and labels, as far as these pods or the keys in `also` need."""
    asked = (requirement for pod in pods for requirement in _requirements(pod))
    names = {value for r in asked if r.key in (HOSTNAME, NODE_NAME) for value in r.values}
    keys = keys_asked(pods) | {term.key for pod in residents for term in pod.anti_affinity} | set(also)
    # A name that belongs to a listed node cannot turn out to be another's.
    other_name = (
        _UNLISTED if names and names.issubset(n for pool in pools for n in pool.names) else AT_RUN_TIME
    )
    return [group for pool in pools for group in _split(pool, names, keys - {HOSTNAME}, other_name)]


def _split(pool: NodeGroup, names: set[str], keys: set[str], other_name: str) -> Iterator[NodeGroup]:
    if pool.zones:
        pool = pool.in_zone(pool.zones[0] if len(pool.zones) == 1 else AT_RUN_TIME)
    alike: dict[object, list[str]] = {}
    for name in pool.names:
        own = pool.node_labels.get(name, {})
        is_named = name in names or own.get(HOSTNAME) in names
        alike.setdefault(name if is_named else tuple(map(own.get, sorted(keys))), []).append(name)
    for nodes in alike.values():
        own = {HOSTNAME: nodes[0], NODE_NAME: nodes[0], **pool.node_labels.get(nodes[0], {})}
        yield replace(pool, labels={**pool.labels, **own}, names=nodes, present=len(nodes), most=len(nodes))
    if (unnamed := pool.most - len(pool.names)) or not pool.names:
        labels = {**pool.labels, HOSTNAME: other_name, NODE_NAME: other_name}
        yield replace(
            pool, labels=labels, names=(), present=max(pool.present - len(pool.names), 0), most=unnamed
        )
