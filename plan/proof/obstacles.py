"""The scheduler's obstacles in words. Each cause reads on from a pool's name."""

from collections.abc import Sequence

from ...kube.quantity import ATTACHABLE, show
from ...placement.filters import Absent, Clash, Obstacle, TooLarge, Unmatched, Untolerated
from ..model.bundle import Owner, OwnerKind


def cause(obstacle: Obstacle) -> str:
    match obstacle:
        case Unmatched(requirement, _, volume) if volume:
            return f"lacks {requirement}, which the volume {volume} needs"
        case Unmatched(requirement, None):
            return f"lacks {requirement}"
        case Unmatched(requirement, actual):
            return f"has {requirement.key}={actual}, against {requirement}"
        case Untolerated(taint):
            return f"is tainted {taint}"
        case Absent(resource):
            return f"offers no {resource}"
        case TooLarge(resource, wanted, free):
            return (
                f"has {show(resource, free)} {in_words(resource)} free on a node, "
                f"and the pod needs {show(resource, wanted)}"
            )
        case Clash(daemon):
            return f"runs {daemon}, which holds the same host port or repels it"


def in_words(resource: str) -> str:
    return (
        f"attached disks ({resource.removeprefix(ATTACHABLE)})"
        if resource.startswith(ATTACHABLE)
        else resource
    )


def daemon_fix(obstacles: Sequence[Obstacle], owner: Owner) -> str:
    match obstacles:
        case [Untolerated(taint), *_] if owner.kind is OwnerKind.ADDON:
            return (
                f"Helm replaces lists: repeat a toleration for {taint} in {owner.path}.values, "
                "or remove that override"
            )
        case [Untolerated(taint), *_]:
            return f"add a toleration for {taint}, or keep it off that pool with a selector"
        case [TooLarge(resource, _, _) | Absent(resource), *_]:
            return f"lower its {resource} request, or use larger nodes"
        case [Clash(), *_]:
            return "change its host port or anti-affinity"
    return f"undo what overrides it in {owner.path}"
