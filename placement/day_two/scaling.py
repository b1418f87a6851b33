"""Can the pools hold an autoscaler's maximum?"""

from ..pods import Pod
from .hindrances import Hindrance, why_pending
from .steady import MOST_ADDED, Steady


def scale_out(steady: Steady, pod: Pod) -> tuple[int, Hindrance] | None:
    """How many replicas can run beside the others as they are, if that is below the maximum; and why."""
    if not pod.autoscaled or not pod.autoscaled.most or not (groups := steady.topology.reach[pod]):
        return None
    layout, room = steady.layout, steady.headroom.get(pod)
    wanted = min(pod.autoscaled.most - pod.replicas, MOST_ADDED)
    if wanted > 0 and (claim := next((c for c in pod.shared_claims if c.one_pod or not pod.affinity), None)):
        cause = (
            f"they would share the claim {claim.name}, which serves one {'pod' if claim.one_pod else 'node'}"
        )
        return max(pod.replicas, 1), Hindrance(pod, cause)
    admitted = min(wanted, room.replicas) if room else wanted
    with steady.restored():
        if not layout.spread(pod, groups, admitted):
            return layout.placed[pod], why_pending(steady, pod, groups)
    if room and admitted < wanted:
        return pod.replicas + admitted, Hindrance(
            pod, f"the quota {room.quota} has no {room.key} left for it"
        )
    return None
