"""Anyone's manifests, as bundles that `check` can prove against a stack."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from ..kube.objects import containers_of, pod_specs_in
from .bundle import Bundle, identity, submitted
from .manifests import guarded, read_manifests, require_shape


def guest_bundles(paths: Iterable[Path], platforms: Sequence[str] = ()) -> list[Bundle]:
    """One bundle for each object, whose subject is such as `deployment/default/web`. Raises Refused."""
    written, warnings = read_manifests(paths, "")
    bundles = [Bundle("", "", "", findings=warnings)]
    for entry in written:
        subject = identity(entry.obj)
        with guarded(entry, subject):
            require_shape(entry.obj)
            images = [
                container.get("image") for pod in pod_specs_in(entry.obj) for container in containers_of(pod)
            ]
            vouched = {str(image): platforms for image in images if platforms}
        bundles.append(
            Bundle("", subject, subject, [submitted(entry.obj, origin=entry.origin)], platforms=vouched)
        )
    return bundles
