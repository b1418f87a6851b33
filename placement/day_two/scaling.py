"""Can the pools hold an autoscaler's maximum?"""

from ..pods import Pod
from .hindrances import Hindrance, why_pending
from .steady import MOST_ADDED, Steady


def scale_out(steady: Steady, pod: Pod) -> tuple[int, Hindrance] | None:
    """How many replicas can run beside the others as they are, if that is below the maximum; and why."""
    if not pod.autoscaled or not (groups := steady.topology.reach[pod]):
        return None
    layout, room = steady.layout, steady.headroom.get(pod)
    wanted = min(pod.autoscaled.most - pod.replicas, MOST_ADDED)
    admitted = min(wanted, room.replicas) if room else wanted
    with steady.restored():
        if not layout.spread(pod, groups, admitted):
            return layout.placed[pod], why_pending(steady, pod, groups)
    if room and admitted < wanted:
        return pod.replicas + admitted, Hindrance(
            pod, f"the quota {room.quota} has no {room.key} left for it"
        )
    return None
