"""What GPU Feature Discovery could say of a card that is known."""

from collections.abc import Callable

from ....hardware.gpus import gpus
from ....placement.selectors import Requirement
from ....spec.variants import CONTAINER
from ...model.bundle import Hint
from ...model.pool import ResolvedPool

PRODUCT, MEMORY = "nvidia.com/gpu.product", "nvidia.com/gpu.memory"
# The label is in MiB, and leaves out what ECC and the driver keep.
_LEAST, _MOST = 850, 1075


def guesses_for(pool: ResolvedPool) -> dict[str, Callable[[Requirement], bool]]:
    card = pool.hardware.card
    if not card or card.pci_id not in gpus():
        return {}

    def has_product(asked: Requirement) -> bool:
        return asked.operator == "NotIn" or any(map(card.could_be, asked.values))

    def has_memory(asked: Requirement) -> bool:
        if not card.memory_gb or asked.operator == "NotIn":
            return True
        # A MIG slice has less than its card, and so may a cloud VM's part of an A10.
        is_cut = pool.spec.gpu.mig or (pool.size and card.model == "A10")
        sizes = range(0 if is_cut else card.memory_gb * _LEAST, card.memory_gb * _MOST)
        stated = (int(value) for value in asked.values if value.isdecimal())
        return any(
            asked.met_by({MEMORY: str(size)}) for size in (sizes[0], sizes[-1], *stated) if size in sizes
        )

    return {PRODUCT: has_product, MEMORY: has_memory}


def feature_hint(pool: ResolvedPool, key: str) -> Hint | None:
    card = pool.hardware.card
    if key not in (PRODUCT, MEMORY) or not card or pool.variant is not CONTAINER:
        return None
    size = f" with {card.memory_gb} GB" if card.memory_gb and key == MEMORY else ""
    return Hint(
        f"has the {card.model}{size}, whose {key} could not match",
        "select with pool, or add a pool with that GPU",
    )
