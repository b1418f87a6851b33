"""Keeps a program's secrets out of what is said of it."""

import re
from collections.abc import Callable
from dataclasses import replace

from ...kube.unknown import is_unknown, leaves
from ...spec.findings import Finding
from ..model.program import Program
from ..model.secrets import MASK
from ..result import Plan


def masking(program: Program, plan: Plan) -> Callable[[Finding], Finding]:
    """One secret variable makes a whole list of containers secret, so the pools' own words are spared."""
    public = {each.name for each in program.declarations}
    for pool in plan.context.pools.values():
        public |= {pool.name, *(word for taint in pool.taints for word in taint)}
    secrets = {text for each in program.declarations for text in each.secrets if text.strip()} - public
    # A plain copy elsewhere, as of an object's name among its labels, is no secret.
    secrets -= {
        leaf
        for each in program.declarations
        for _, leaf in leaves(each.inputs.get("metadata"))
        if leaf not in each.secrets
    }
    parts = {part for text in secrets if not is_unknown(text) for part in (text, repr(text)[1:-1])}
    if not parts:
        return lambda finding: finding
    # Short ones, such as 1 or web, are masked only where they stand alone.
    pattern = re.compile(
        "|".join(
            re.escape(part) if len(part) > 5 else rf"(?<![\w.-]){re.escape(part)}(?![\w-])"
            for part in sorted(parts, key=len, reverse=True)
        )
    )

    def mask(finding: Finding) -> Finding:
        path, message, fix = (
            pattern.sub(MASK, text) for text in (finding.path, finding.message, finding.fix)
        )
        return replace(finding, path=path, message=message, fix=fix)

    return mask
