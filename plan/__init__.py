"""What a stack deploys, where each pod lands, and what is wrong."""

from collections.abc import Sequence

from ..spec.reader import StackFile
from ..spec.stack import Stack
from .addons import ADDONS
from .addons.nvlink import inject_mnnvl_claim
from .clouds import CLOUDS
from .model.bundle import Bundle
from .model.context import PlanContext
from .planner import context_of, plan_of
from .resolve import resolve, with_manifests, with_renders
from .result import Placement, Plan

__all__ = ["Placement", "Plan", "inject_mnnvl_claim", "make_plan"]


def make_plan(stack: Stack | StackFile) -> Plan:
    """Plan and prove a stack. Raises Refused if its pools' hardware, or an object's name, is not known."""
    return plan_of(context_for(stack if isinstance(stack, StackFile) else StackFile(stack)))


def context_for(source: StackFile) -> PlanContext:
    return with_renders(context_of(resolve(source, ADDONS, CLOUDS), ADDONS, CLOUDS))


def deployable(plan: Plan, subject: str | None = None, checked: Sequence[Bundle] = ()) -> Plan:
    """`plan`, with the manifests of its add-ons (or of just one) fetched and proved. Raises Refused."""
    context = with_manifests(
        plan.context, (bundle for bundle in plan.bundles if subject in (None, bundle.subject))
    )
    return plan if context is plan.context else plan_of(context, checked)
