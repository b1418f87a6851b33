"""A finished plan, and what can be read from it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ..kube.images import Image
from ..kube.objects import Json, images_in
from ..kube.quantity import exact
from ..placement.pods import Lifetime
from ..spec.findings import Finding, Refused, errors, worst_first
from ..spec.stack import Waiver
from .day_two.drills import Drills
from .model.bundle import CHECK, NODE_MARKS, Bundle, OwnerKind
from .model.context import PlanContext
from .model.inventory import PoolInventory
from .model.pool import tolerations_for
from .model.secrets import masked
from .proof.verdict import Proof

OF_ROOM = ("may-strand", "no-capacity", "tight-capacity")
"""The codes of findings that one pod can bring upon another."""


@dataclass(frozen=True)
class Placement:
    """Where one pod can land. `fits` is `now`, `after scaling up`, or None if it was not shown to fit."""

    subject: str
    pod: str
    replicas: int | None
    """None for a DaemonSet."""
    pools: tuple[str, ...]
    fits: str | None
    proved: bool = True
    """It fits, and nothing was found that may keep it from running."""


@dataclass(frozen=True)
class Plan:
    """`ok`, `findings`, `placements`, `render` and `images` are public. The rest serves Hardpoint itself."""

    findings: tuple[Finding, ...]
    context: PlanContext
    inventory: PoolInventory
    proof: Proof
    bundles: Sequence[Bundle]
    waived: Sequence[tuple[Finding, Waiver]] = ()
    unplanned: Sequence[Finding] = ()
    """Why some workloads have no bundle."""
    drills: Drills | None = None
    subjects: Collection[str] | None = None
    """Those that were asked about, if not all were."""

    @property
    def ok(self) -> bool:
        return not errors(self.findings)

    def passed(self) -> "Plan":
        """Raises Refused unless it is `ok`."""
        if faults := errors(self.findings):
            raise Refused(*faults)
        return self

    @property
    def placements(self) -> list[Placement]:
        fits = self.proof.verdict.outcome.fits
        return [
            Placement(
                d.subject,
                d.role,
                None if d.pod.lifetime is Lifetime.DAEMON else d.pod.replicas,
                pools,
                fits.get(d.pod),
                d.pod in fits and d.pod not in self.proof.doubted,
            )
            for d, pools in self.proof.eligible
            if self.subjects is None or d.subject in self.subjects
        ]

    def render(self) -> list[Json]:
        """Every resource as it will be submitted, with secrets masked."""
        resources = (resource for bundle in self.bundles for resource in bundle.resources)
        return [
            {"type": r.type, "name": r.name, "inputs": masked(r.inputs)}
            for r in resources
            if r.type not in (CHECK, NODE_MARKS)
        ]

    def images(self) -> list[str]:
        workloads = (bundle for bundle in self.bundles if bundle.owner.kind is OwnerKind.WORKLOAD)
        named = set(images_in([obj for bundle in workloads for obj in bundle.objects()]))
        proved = {image for eligible in self.proof.eligible for image in eligible.pod.images}
        return sorted({str(Image.parse(image)) for image in named | proved})

    def only(self, subjects: Collection[str]) -> "Plan":
        """What concerns these, and whatever else they may have crowded out."""

        def concerns(finding: Finding) -> bool:
            return (
                not finding.path
                or finding.path in subjects
                or finding.severity == "error"
                or finding.code in OF_ROOM
            )

        waived = [pair for pair in self.waived if concerns(pair[0])]
        return replace(
            self, findings=tuple(filter(concerns, self.findings)), waived=waived, subjects=subjects
        )

    def pool_outputs(self, name: str) -> Json:
        """What it takes to put a pod of one's own on the pool."""
        pool = self.context.pools[name]
        return {
            "nodeSelector": pool.selector,
            "tolerations": tolerations_for([pool]),
            "devices": self.inventory.devices(name),
        }

    def allocatable(self, pool: str) -> dict[str, str]:
        return {name: exact(name, amount) for name, amount in self.inventory.nodes[pool].allocatable.items()}

    def with_findings(self, findings: Sequence[Finding]) -> "Plan":
        return replace(self, findings=worst_first([*self.context.source.located(findings), *self.findings]))
