"""Anyone's manifests, as bundles that `check` can prove against a stack."""

from collections.abc import Iterable, Sequence

from ...kube.objects import containers_of, pod_specs_in
from ...spec.manifests import Written, guarded
from ..model.bundle import Bundle, Owner, OwnerKind, identity, submitted
from ..model.context import PlanContext
from ..model.kinds import require_shape


def checked_bundles(
    context: PlanContext, written: Iterable[Written], platforms: Sequence[str] = ()
) -> list[Bundle]:
    """One bundle for each object, whose subject is such as `deployment/default/web`. Raises Refused."""
    bundles = []
    for entry in written:
        subject = identity(entry.obj)
        with guarded(entry, subject):
            require_shape(entry.obj, context.kind_of(entry.obj))
            images = [
                container.get("image") for pod in pod_specs_in(entry.obj) for container in containers_of(pod)
            ]
            vouched = {str(image): platforms for image in images if platforms}
        bundles.append(
            Bundle(
                "",
                subject,
                Owner(OwnerKind.CHECKED, subject),
                [submitted(entry.obj, origin=entry.origin)],
                platforms=vouched,
            )
        )
    return bundles
