"""Pool by pool, the dearest first: the cheapest nodes with which the whole proof still passes."""

import bisect
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...hardware.vm_sizes import VmSize
from ...kube.objects import Json
from ...spec.pools import Autoscale, Pool
from ..cost import HOURS, costs_of, total
from ..model.pool import ResolvedPool
from ..planner import context_of, plan_of
from ..result import OF_ROOM, Plan
from .bounds import Demand, worth_trying

_MOST_NODES = 1000
_PLENTY = 4
"""How many times its nodes a pool is given, to see which faults more room would mend."""
_OF_SIZE = ("daemon-misses-pool", "device-missing", "pod-too-large", "selector-unmatched")
"""No number of nodes mends these."""

Fault = tuple[str, str, str]


class Sizing(NamedTuple):
    plan: Plan
    """Of the stack with every edit made."""
    edits: Mapping[str, Json]
    """By pool, the keys to change."""
    limits: Mapping[str, str]
    """By pool, why its size, or its count too, was not searched."""


def cheapest(base: Plan, headroom: float) -> Sizing:
    costs, current = costs_of(base), base
    limits = {name: why for name, pool in base.context.pools.items() if (why := _limit(base, pool))}
    for name in sorted(costs, key=lambda name: -(cost.needed if (cost := costs[name]) else 0)):
        if costs[name] and not base.context.pools[name].spec.nodes:
            current = _Search(current, current.context.pools[name], headroom, name in limits).best()
    specs = {name: pool.spec for name, pool in current.context.pools.items()}
    edits = {
        name: edit for name in specs if (edit := _edit(base.context.pools[name], current.context.pools[name]))
    }
    return Sizing(_planned(base, specs, {}) if edits else base, edits, limits)


def _limit(plan: Plan, pool: ResolvedPool) -> str | None:
    if pool.hourly_price is None:
        return "it has no price; state its hourlyPrice"
    if pool.spec.nodes:
        return "it names its nodes"
    if (
        pool.spec.machine
        or pool.spec.hourly_price is not None
        or not (pool.size and pool.cloud.price(pool.size))
    ):
        return "only its count was tried, since it states its own price or hardware"
    if pool.cloud.pool_identity(plan.context, pool).inline:
        return "only its count was tried, since the cluster's own pool cannot change size"
    return None


def _edit(old: ResolvedPool, new: ResolvedPool) -> Json:
    keys = {"vmSize": new.size_name} if new.size_name != old.size_name else {}
    before, after = (pool.spec.model_dump(include={"count", "autoscale"}) for pool in (old, new))
    return keys | {key: value for key, value in after.items() if value != before[key]}


def _planned(like: Plan, specs: Mapping[str, Pool], headroom: Mapping[str, float]) -> Plan:
    """No file is read again, and no chart rendered: they do not depend on a pool's size."""
    old = like.context
    source = replace(old.source, stack=old.stack.model_copy(update={"pools": dict(specs)}))
    context = context_of(
        replace(old.resolved, source=source), old.addons, {old.stack.cluster.kind: type(old.cloud)}
    )
    pools = {name: replace(pool, headroom=headroom.get(name, 0)) for name, pool in context.pools.items()}
    return plan_of(replace(context, pools=pools))


def _faults(plan: Plan) -> set[Fault]:
    """A waiver does not make a pod land, so a size must not come to rely on one."""
    findings = (*plan.findings, *(finding for finding, _ in plan.waived))
    return {(f.severity, f.code, f.path) for f in findings if f.severity != "unchecked"}


def _is_grave(fault: Fault) -> bool:
    return fault[0] == "error" or fault[1] in (*OF_ROOM, "would-not-survive")


def _cost(plan: Plan) -> float:
    return cost.needed if (cost := total(costs_of(plan).values())) else 0


@dataclass
class _Search:
    current: Plan
    pool: ResolvedPool
    headroom: float
    keeps_size: bool
    _plans: dict[tuple[VmSize | None, int], Plan] = field(default_factory=dict)
    _allowed: set[Fault] = field(default_factory=set)

    def best(self) -> Plan:
        """Branch and bound. The pool stays as it is, unless another is cheaper or mends a fault."""
        sizes = self._sizes()
        self._allowed = _faults(self.current)
        if grave := set(filter(_is_grave, self._allowed)):
            self._allowed -= grave - self._unmendable(sizes)
        best, least = (
            self.current,
            _cost(self.current) if _faults(self.current) <= self._allowed else math.inf,
        )
        own = costs_of(self.current)[self.pool.name]
        others = _cost(self.current) - (own.needed if own else 0)

        for floor, size, price, fewest in sorted(self._options(sizes), key=lambda option: option[0]):
            if others + floor >= least - 0.005:
                break
            most = (
                _MOST_NODES
                if math.isinf(least) or not price
                else math.ceil((least - others - 0.005) / price) - 1
            )
            if (plan := self._fewest(size, fewest, min(most, _MOST_NODES))) and _cost(plan) < least - 0.005:
                best, least = plan, _cost(plan)
        return best

    def _sizes(self) -> list[VmSize | None]:
        if self.keeps_size or not self.pool.size:
            return [self.pool.size]
        priced = {size for size in self.pool.cloud.alternatives(self.pool) if self.pool.cloud.price(size)}
        return list(worth_trying(self.current, self.pool, list(priced | {self.pool.size})))

    def _unmendable(self, sizes: list[VmSize | None]) -> set[Fault]:
        """Those that stay, however many nodes the pool has, and however large."""
        largest = max(sizes, key=lambda size: (size.gpus or 0, size.cpus, size.memory_gib) if size else ())
        many = min(_PLENTY * max(self.pool.most, len(self.pool.spec.zones), _PLENTY), _MOST_NODES)
        return _faults(self._tried(self._spec(largest, many, many)))

    def _options(self, sizes: list[VmSize | None]) -> Iterator[tuple[float, VmSize | None, float, int]]:
        """The least that each could cost, with one node's monthly price and the fewest that could do."""
        demand = Demand(self.current, self.pool)
        for size in sizes:
            resized = replace(self.pool, spec=self._spec(size, 1, 1), headroom=self.headroom)
            fewest = demand.fewest_nodes(resized, at_once=not self.pool.spec.autoscale)
            if fewest is not None and resized.hourly_price is not None:
                price, fewest = resized.hourly_price * HOURS, max(fewest, self._floor)
                yield price * fewest, size, price, fewest

    @property
    def _floor(self) -> int:
        """A pool keeps a node in each zone that has one."""
        return min(self.pool.present, len(self.pool.spec.zones) or 1)

    def _fewest(self, size: VmSize | None, fewest: int, most: int) -> Plan | None:
        if self.pool.spec.autoscale:
            return self._passing(size, self._ceiling(size, fewest))
        # The bound is usually right. Where it is not, the count is seldom far above it.
        low, high = fewest, fewest
        while not (plan := self._passing(size, high)):
            if high >= most or any(
                code in _OF_SIZE for _, code, _ in _faults(self._plans[size, high]) - self._allowed
            ):
                return None
            low, high = high + 1, min(2 * high + 2, most)
        counts = range(low, high)
        index = bisect.bisect_left(counts, True, key=lambda count: bool(self._passing(size, count)))
        return self._passing(size, counts[index]) if index < len(counts) else plan

    def _ceiling(self, size: VmSize | None, fewest: int) -> int:
        """A pool that scales can still grow to as many GPUs, or else vCPUs, as before."""
        own = self.pool.size
        ratio = ((own.gpus or own.cpus) / (size.gpus or size.cpus)) if own and size else 1
        least = max(math.ceil(self.pool.most * ratio), self._floor, 1)
        return (
            least if _faults(self.current) <= self._allowed and least > fewest else max(least, 2 * fewest + 2)
        )

    def _passing(self, size: VmSize | None, most: int) -> Plan | None:
        if (size, most) not in self._plans:
            self._plans[size, most] = self._tried(self._spec(size, self._floor, most))
        return plan if _faults(plan := self._plans[size, most]) <= self._allowed else None

    def _spec(self, size: VmSize | None, least: int, most: int) -> Pool:
        spec = self.pool.spec
        counts = {"autoscale": Autoscale(min=least, max=most)} if spec.autoscale else {"count": most}
        return spec.model_copy(
            update=counts | ({} if size == self.pool.size else {"vm_size": size and size.name})
        )

    def _tried(self, spec: Pool) -> Plan:
        pools = self.current.context.pools
        return _planned(
            self.current,
            {name: pool.spec for name, pool in pools.items()} | {self.pool.name: spec},
            {name: pool.headroom for name, pool in pools.items()} | {self.pool.name: self.headroom},
        )
