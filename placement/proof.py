"""Where can each pod run, would it be admitted, and do they all fit together?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from ..kube.quantity import EPHEMERAL
from ..kube.taints import PodToleration
from .admission import admitted, settled
from .doubts import fit
from .filters import Fleet
from .growth import sizes_that_fit
from .nodes import NodeGroup
from .outcome import Outcome
from .pods import Constraints, Pod
from .quotas import quota_remarks
from .remarks import Nature, Remark
from .stranding import stranded
from .surroundings import Surroundings
from .usage import Usage, peaks_of, usage_of
from .zones import zones_of


@dataclass(frozen=True)
class Verdict:
    nodes: Sequence[NodeGroup]
    pods: list[Pod]
    """Those that were asked about, in their order, as admission leaves them. They key the rest."""
    residents: Sequence[Pod]
    cluster: Surroundings
    outcome: Outcome
    remarks: Mapping[Pod, Sequence[Remark]]
    growth: Mapping[Pod, tuple[str, int]]
    """For a pod that has no room, a pool and the size at which it has."""

    @property
    def fleet(self) -> Fleet:
        return self.outcome.layout.snapshot.fleet

    @cached_property
    def usage(self) -> dict[str, Usage]:
        """By pool, what the long-running pods take."""
        return usage_of(self.outcome)

    @cached_property
    def peak(self) -> dict[str, Usage]:
        """The same, while the pool's largest batch of Jobs runs."""
        return peaks_of(self.outcome, self.usage)


def prove(
    nodes: Sequence[NodeGroup],
    pods: Sequence[Pod],
    residents: Sequence[Pod] = (),
    cluster: Surroundings | None = None,
) -> Verdict:
    """`residents` are bound to their nodes already. Raises Malformed for a fault in the cluster's objects.

    Pods that could go anywhere are packed on the first of `nodes` first.
    """
    cluster = cluster or Surroundings()
    pods, residents = admitted(pods, cluster), settled(residents, cluster)
    fit_on = partial(fit, pods=pods, residents=residents, surveyed=cluster.surveyed)
    outcome = fit_on(nodes)

    between = outcome.layout.snapshot.topology.remarks
    remarks = {pod: [*pod.remarks, *between.get(pod, ()), *_guesses(pod, outcome)] for pod in pods}
    for pod, remark in _quotas(residents, outcome, cluster):
        remarks.get(pod, []).append(remark)
    for pod in stranded(outcome):
        cause = "fits only if the pods are packed, and the scheduler spreads them, so it may find no node"
        remarks[pod].append(
            Remark(Nature.RISKY, cause, "add a node, or give it a higher priority than the rest")
        )
    return Verdict(
        nodes, list(pods), residents, cluster, outcome, remarks, sizes_that_fit(nodes, outcome, fit_on)
    )


def _guesses(pod: Pod, outcome: Outcome) -> Iterator[Remark]:
    """What the nodes that it reaches are only taken to have."""
    groups = outcome.eligible[pod]
    for key in dict.fromkeys(
        r.key for r in pod.constraints.requirements() for g in groups if r.is_guess_on(g.labels)
    ):
        cause = f"selects on the value of {key}, which is known only at run time"
        yield Remark(
            Nature.UNKNOWABLE, cause, "select with pool instead, or state it under the pool's nodeLabels"
        )
    if EPHEMERAL in pod.requests and any(EPHEMERAL not in {**g.allocatable, **g.likely} for g in groups):
        cause = f"asks for {EPHEMERAL}, and the stack does not say how much its nodes have"
        yield Remark(Nature.UNKNOWABLE, cause, "state machine.storage")
    if pod.zonal_claims and groups:
        disks = Constraints((), None, (PodToleration(operator="Exists"),), pod.constraints.volumes)
        if others := zones_of(outcome.layout.snapshot.fleet.accepting(disks)) - zones_of(groups):
            cause = (
                f"cannot run in {', '.join(sorted(others))}, and the disk of {pod.zonal_claims[0]} "
                "may be made there, before the pod is scheduled"
            )
            yield Remark(Nature.RISKY, cause, "use a class with volumeBindingMode: WaitForFirstConsumer")


def _quotas(
    residents: Sequence[Pod], outcome: Outcome, cluster: Surroundings
) -> Iterator[tuple[Pod, Remark]]:
    for namespace, counts in outcome.copies(residents).items():
        claims = [claim.get("spec", {}) for claim in cluster.all("PersistentVolumeClaim", namespace).values()]
        for quota in cluster.all("ResourceQuota", namespace).values():
            yield from quota_remarks(quota, counts, claims)
