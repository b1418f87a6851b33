"""The labels and taints that a pool puts on an existing cluster's named nodes."""

from ..kube.objects import manifest
from .bundle import TAINT, Bundle, Resource, Stage
from .shapes import Shape

FIELD_MANAGER = {"pulumi.com/patchFieldManager": "hardpoint"}
"""A fixed owner, so that a patch repeated after a killed update leaves no second claim behind."""


def node_pool(pool: Shape) -> Bundle:
    """Resources are named by node alone: moving a node to another pool is then an update.

    Taints go on before labels, so that no pod selects a node that is about to repel it. They
    are not part of the patch, since a patch would replace every other owner's taints.
    """
    resources = []
    for node in pool.spec.nodes:
        for taint in pool.taints:
            inputs = {"node": node, **taint._asdict()}
            resources.append(
                Resource(TAINT, f"node/{node}/{taint.key}/{taint.effect}", inputs, Stage.FOUNDATION)
            )
        patch = manifest("v1", "Node", node, labels=pool.marks, annotations=FIELD_MANAGER)
        resources.append(Resource("kubernetes:core/v1:NodePatch", f"node/{node}", patch))
    return Bundle("NodePool", f"pool-{pool.name}", pool.path, resources)
