"""Pure decisions: what a stack deploys, where each pod lands, and what is wrong."""

from .operators.mnnvl import inject_mnnvl_claim
from .planner import make_plan
from .result import Placement, Plan

__all__ = ["Placement", "Plan", "inject_mnnvl_claim", "make_plan"]
