"""When what an operator has made counts as settled."""

from collections.abc import Sequence

from ..kube.objects import Json, dig, holds


def are_settled(children: Sequence[Json | None]) -> bool:
    """Whether every child is ready or has ended. As with real operators, a failed Job has ended."""
    return all(child is not None and _is_settled(child) for child in children)


def _is_settled(obj: Json) -> bool:
    status = obj.get("status", {})
    current = status.get("observedGeneration") == obj["metadata"].get("generation")
    match obj["kind"]:
        case "DaemonSet":
            return bool(
                current
                and status["numberReady"]
                == status["desiredNumberScheduled"]
                == status.get("updatedNumberScheduled", 0)
            )
        case "Deployment":
            return bool(current and status.get("readyReplicas", 0) == dig(obj, "spec", "replicas"))
        case "Job":
            return holds(obj, "Complete") or holds(obj, "Failed")
        case "Pod":
            return holds(obj, "Ready")
    return True
