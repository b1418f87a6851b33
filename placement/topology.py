"""From pods' affinity, spread, host ports and claims to the rules that hold between them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

from ..kube.names import HOSTNAME, REGION, ZONE, did_you_mean
from ..kube.taints import PodToleration
from .filters import Fleet
from .nodes import NodeGroup
from .pods import AffinityTerm, Constraints, Lifetime, Pod, SpreadConstraint, is_by_revision
from .remarks import Nature, Remark
from .rules import EVERYWHERE, Apart, Census, Near, Rule, Skew, State, Stock
from .selectors import AT_RUN_TIME, PodSelector

T = TypeVar("T")
_ONE_EACH = ("statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index")


class Topology:
    """`reach` is narrowed to nodes with the keys that a pod needs. A term that none can meet is left out."""

    def __init__(
        self, fleet: Fleet, reach: Mapping[Pod, list[NodeGroup]], residents: Sequence[Pod], *, surveyed: bool
    ) -> None:
        self.reach = dict(reach)
        self.remarks: dict[Pod, list[Remark]] = defaultdict(list)
        self._fleet, self._surveyed = fleet, surveyed
        self._everyone = [*(pod for pod, groups in reach.items() if groups and pod.replicas), *residents]
        self._scheduled = [p for p in reach if reach[p] and p.replicas and p.lifetime is not Lifetime.DAEMON]
        self._selected: dict[PodSelector | None, frozenset[Pod]] = {None: frozenset()}

        self.rules = [*self._apart(), *self._near(), *self._skew(), *self._ports(), *self._claims()]
        self.restraining: dict[Pod, list[Rule]] = defaultdict(list)
        self.counting: dict[Pod, list[Census]] = defaultdict(list)
        for rule in self.rules:
            for pod in rule.restrains:
                self.restraining[pod].append(rule)
            for census in rule.censuses:
                for pod in census.members:
                    self.counting[pod].append(census)
        for pod in reach:
            self.remarks[pod] += _unmodelled(pod)

    @cached_property
    def _by_label(self) -> dict[tuple[str, str], list[Pod]]:
        index = defaultdict(list)
        for pod in self._everyone:
            for label in pod.labels.items():
                index[label].append(pod)
        return index

    def select(self, selector: PodSelector | None) -> frozenset[Pod]:
        if selector and selector not in self._selected:
            shortlists = (
                [pod for value in r.values for pod in self._by_label[r.key, value]]
                for r in selector.term
                if r.operator == "In"
            )
            shortlist = min(shortlists, key=len, default=self._everyone)
            self._selected[selector] = frozenset(pod for pod in shortlist if pod.is_selected_by(selector))
        return self._selected[selector]

    def _needs(self, pod: Pod, key: str, why: str) -> bool:
        """Keeps `pod` to the nodes that have `key`, if there are any."""
        labelled = [group for group in self.reach[pod] if key in group.labels]
        if labelled:
            self.reach[pod] = labelled
        else:
            known = {label for group in self.reach[pod] for label in group.labels}
            fix = (
                "give its pools zones"
                if key == ZONE
                else did_you_mean(key, known, f"label its pools {key}", 1)
            )
            cause = f"needs nodes with the label {key} for its {why}"
            self.remarks[pod].append(Remark(Nature.MISSING, cause, fix))
        return bool(labelled)

    def _doubt(self, key: str, holders: Iterable[Pod]) -> str:
        """It notes the pods that are proved on a guess."""
        guessed = [
            pod
            for pod in holders
            if key != HOSTNAME
            and any(g.labels.get(key) == AT_RUN_TIME and not g.is_odd for g in self.reach.get(pod, ()))
        ]
        guess = f"{key}, which is set at run time, has one value for each pool"
        for pod in guessed:
            cause = f"is proved to land only if {guess}"
            self.remarks[pod].append(Remark(Nature.UNKNOWABLE, cause, "state it under the pool's nodeLabels"))
        return guess if guessed else ""

    def _remark_on_unlabelled(self, key: str, pods: Iterable[Pod]) -> None:
        cause = f"keeps apart by {key}, and the stack does not say whether its nodes have that label"
        for pod in pods:
            if any(key not in group.labels for group in self.reach.get(pod, ())):
                self.remarks[pod].append(Remark(Nature.UNKNOWABLE, cause, "give its pools zones"))

    def _apart(self) -> Iterator[Rule]:
        for (key, selector), holders in _by(self._everyone, lambda pod: pod.anti_affinity).items():
            if not (shunned := self.select(selector)):
                continue
            if key in (ZONE, REGION) and not self._surveyed:
                self._remark_on_unlabelled(key, holders)
            yield Apart(
                holders=holders,
                holding=Census(key, holders),
                shunned=Census(key, shunned),
                says=f"anti-affinity on {key} to pods with {selector}",
                fix="make the anti-affinity preferred",
                doubt=self._doubt(key, holders),
                is_by_revision=is_by_revision(selector),
            )

    def _near(self) -> Iterator[Rule]:
        # A partner must match all of a pod's terms at once.
        partners = {
            pod: frozenset.intersection(*(self.select(term.selector) for term in pod.affinity))
            for pod in self._scheduled
            if pod.affinity
        }
        lonely = _without_a_start(partners)
        for pod in lonely:
            wanted = " and ".join(str(term.selector or "no labels at all") for term in pod.affinity)
            cause = f"needs a running pod with {wanted} for its pod affinity"
            fix = "add that pod to the stack, or correct the term's labelSelector and namespaces"
            self.remarks[pod].append(Remark(Nature.MISSING, cause, fix))
        able = [
            pod
            for pod in partners
            if pod not in lonely and all(self._needs(pod, term.key, "pod affinity") for term in pod.affinity)
        ]
        for terms, holders in _by(able, lambda pod: [pod.affinity]).items():
            members, keys = partners[next(iter(holders))], list(dict.fromkeys(term.key for term in terms))
            if len(members | holders) > 1 or next(iter(holders)).replicas > 1:
                yield Near(
                    holders=holders,
                    partners=tuple(Census(key, members) for key in keys),
                    says=f"pod affinity on {' and '.join(keys)} to pods with {terms[0].selector}",
                    fix="make the pod affinity preferred",
                    doubt=max(self._doubt(key, holders) for key in keys),
                    is_by_revision=any(is_by_revision(term.selector) for term in terms),
                )

    def _skew(self) -> Iterator[Rule]:
        def constraints(pod: Pod) -> Iterator[tuple[SpreadConstraint, frozenset[NodeGroup]]]:
            usable = [spread for spread in pod.spread if self._needs(pod, spread.key, "topology spread")]
            for spread in usable:
                own = pod.constraints
                counted = self._fleet.accepting(
                    Constraints(
                        own.selector if spread.honours_affinity else (),
                        own.affinity if spread.honours_affinity else None,
                        own.tolerations if spread.honours_taints else (PodToleration(operator="Exists"),),
                    )
                )
                yield spread, frozenset(g for g in counted if all(each.key in g.labels for each in usable))

        for (spread, groups), holders in _by(self._scheduled, constraints).items():
            # The scheduler counts nothing for an empty selector.
            members = (
                self.select(spread.selector) if spread.selector and spread.selector.term else frozenset()
            )
            reached = {group for pod in holders for group in self.reach[pod]}
            idle = sorted({g.pool for g in groups if g.present} - {group.pool for group in reached})
            says = f"a spread on {spread.key} with maxSkew {spread.max_skew}"
            says += f" and minDomains {spread.min_domains}" if spread.min_domains > 1 else ""
            says += f", which counts {', '.join(idle)} too, where they cannot run" if idle else ""
            honour = "set nodeTaintsPolicy and nodeAffinityPolicy to Honor, or " if idle else ""
            if members:
                yield Skew(
                    holders=holders,
                    counted=Census(
                        spread.key, members, groups, State.TAINTED if spread.honours_taints else State.DELETED
                    ),
                    max_skew=spread.max_skew,
                    min_domains=spread.min_domains,
                    says=says,
                    fix=f"{honour}set whenUnsatisfiable: ScheduleAnyway",
                    doubt=self._doubt(spread.key, holders),
                    is_by_revision=is_by_revision(spread.selector),
                )

    def _ports(self) -> Iterator[Rule]:
        users = _by(self._everyone, lambda pod: pod.ports)
        for port, holders in sorted(users.items()):
            rivals = holders.union(*(pods for other, pods in users.items() if port.clashes_with(other)))
            yield Apart(
                holders=holders,
                holding=Census(HOSTNAME, holders),
                shunned=Census(HOSTNAME, rivals),
                says=f"the host port {port.port}",
                fix="drop the host port",
            )

    def _claims(self) -> Iterator[Rule]:
        shared = _by(self._everyone, lambda pod: [(pod.namespace, claim) for claim in pod.shared_claims])
        for (_, claim), users in shared.items():
            if sum(pod.replicas for pod in users) == 1:
                continue
            fix = "give each pod a claim of its own, or use a ReadWriteMany class"
            if claim.one_pod:
                yield Apart(
                    holders=users,
                    holding=Census(EVERYWHERE, users),
                    shunned=Census(EVERYWHERE, users),
                    says=f"the ReadWriteOncePod claim {claim.name}",
                    fix=fix,
                    is_of_volumes=True,
                )
                continue
            says = f"the ReadWriteOnce claim {claim.name}, which attaches to one node"
            yield Near(
                holders=users,
                partners=(Census(HOSTNAME, users),),
                says=says,
                fix=fix,
                doubt=claim.doubt,
                is_of_volumes=True,
            )
            for pod in self._loose(users):
                cause = f"shares {says}, and nothing keeps its users on one"
                self.remarks[pod].append(
                    Remark(Nature.RISKY, cause, f"{fix}, or add pod affinity on {HOSTNAME}")
                )
        for volumes, holders in _by(self._scheduled, lambda pod: pod.stocks).items():
            yield Stock(
                holders=holders,
                volumes=volumes,
                says=f"a volume for each claim, of {len(volumes)} such as {volumes[0].name}",
                fix="add PersistentVolumes on other nodes",
                doubt="" if self._surveyed else "the cluster has no other volumes",
                is_of_volumes=True,
            )

    def _loose(self, users: frozenset[Pod]) -> list[Pod]:
        """Those that the scheduler may put on another node than the rest, since it does not mind disks."""
        own = [pod for pod in self._scheduled if pod in users]
        if sum(group.most for group in {group for pod in own for group in self.reach[pod]}) <= 1:
            return []
        lasting = [pod for pod in users if pod.lifetime is not Lifetime.JOB]

        def is_tied(pod: Pod) -> bool:
            return any(term.key == HOSTNAME and self.select(term.selector) & users for term in pod.affinity)

        loose = [pod for pod in own if not is_tied(pod) and (pod.replicas > 1 or set(lasting) - {pod})]
        is_leader = (
            len(loose) == 1 and loose[0].replicas == 1 and loose[0] in lasting and len(own) == len(users)
        )
        return [] if is_leader else loose


def _by(pods: Iterable[Pod], keys: Callable[[Pod], Iterable[T]]) -> dict[T, frozenset[Pod]]:
    found = defaultdict(list)
    for pod in pods:
        for key in keys(pod):
            found[key].append(pod)
    return {key: frozenset(holders) for key, holders in found.items()}


def _without_a_start(partners: Mapping[Pod, frozenset[Pod]]) -> list[Pod]:
    """Pods whose partners do not exist, or wait for them in turn. Only its own batch runs beside a Job."""

    def can_start(pod: Pod) -> bool:
        there = (p for p in partners[pod] if p.lifetime is not Lifetime.JOB or p.batch == pod.batch)
        return any(other is pod or other not in waiting for other in there)

    waiting = set(partners)
    while started := set(filter(can_start, waiting)):
        waiting -= started
    return [pod for pod in partners if pod in waiting]


def _unmodelled(pod: Pod) -> Iterator[Remark]:
    terms: list[AffinityTerm | SpreadConstraint] = [*pod.affinity, *pod.anti_affinity, *pod.spread]
    if pod.lifetime is Lifetime.DAEMON and (
        pod.affinity or pod.shared_claims or any(t.key != HOSTNAME for t in terms)
    ):
        yield Remark(Nature.UNMODELLED, "a DaemonSet's pod affinity, spread or shared claims")
    for key in (r.key for term in terms if term.selector for r in term.selector.term if r.key in _ONE_EACH):
        yield Remark(Nature.UNMODELLED, f"the label {key}, which differs between replicas")
