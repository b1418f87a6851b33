"""Anyone's Pulumi program, proved on a stack's pools or on those that it declares."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ..spec.findings import Refused
from ..spec.reader import StackFile
from ..spec.validation import validate
from .addons import ADDONS
from .clouds import CLOUDS
from .model.program import Program
from .planner import context_of
from .programs.objects import gather
from .programs.review import Review, gathered_for, reviewed
from .resolve import resolve, with_renders


def review_of(
    program: Program,
    folder: Path,
    source: StackFile | None,
    otherwise: Callable[[], StackFile],
    platforms: Sequence[str] = (),
) -> Review:
    """On the pools of `source`, else the program's own, else those `otherwise` given. Raises Refused."""
    declared = (cloud.declared_in(program) for cloud in CLOUDS.values())
    pools = None if source else next(filter(None, declared), None)
    if pools is None:
        context = with_renders(context_of(resolve(source or otherwise(), ADDONS, CLOUDS), ADDONS, CLOUDS))
        return reviewed(program, gathered_for(program, context, folder), context, platforms)
    if not pools.keys["pools"]:
        raise Refused(*pools.findings)
    gathered = gather(program, folder, pools.keys["cluster"]["kubernetesVersion"], None)
    stack = validate(pools.keys | {"addons": pools.addons(obj for _, obj in gathered.objects)})
    addons, clouds = [addon for addon in ADDONS if addon.settings(stack)], dict.fromkeys(CLOUDS, pools.cloud)
    context = context_of(resolve(StackFile(stack, "program"), addons, clouds), addons, clouds)
    return reviewed(program, gathered, context, platforms, pools)
