"""`pulumi up` in a rehearsal: a line for each part that is done, and Pulumi's own words if it fails."""

import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Iterator

from ..plan import Plan
from ..plan.model.bundle import REMOTE_MANIFEST, Bundle, OwnerKind
from ..plan.toolchain import say
from .processes import supervised
from .workspace import Workspace

_UP = ("pulumi", "up", "--yes", "--skip-preview", "--non-interactive", "--suppress-outputs", "--color=never")
_CREATED = re.compile(r"\s*\+\s+\S+ (\S+) created \(")


def followed(workspace: Workspace, plan: Plan, *, verbose: bool) -> int:
    """Its exit status. All that is said goes to standard error."""
    said: list[str] = []

    def heard(stream: Iterable[bytes]) -> Iterator[str]:
        for line in stream:
            said.append(line.decode(errors="replace"))
            yield said[-1]

    options = {"cwd": workspace.folder, "env": workspace.environment(), "stderr": subprocess.STDOUT}
    with supervised(_UP, stdout=sys.stderr if verbose else subprocess.PIPE, **options) as process:
        for part in parts_done(plan, heard(process.stdout or ())):
            say(part)
        if status := process.wait():
            sys.stderr.writelines(said)
        return status


def parts_done(plan: Plan, lines: Iterable[str]) -> Iterator[str]:
    parts = {
        resource.name: _part(bundle)
        for bundle in plan.bundles
        for resource in bundle.resources
        if resource.type != REMOTE_MANIFEST and bundle.owner.kind is not OwnerKind.STACK
    }
    left = Counter(parts.values())
    done = 0
    for line in lines:
        if (match := _CREATED.match(line)) and (part := parts.pop(match[1], None)):
            left[part] -= 1
            if not left[part]:
                done += 1
                yield f"{done} of {len(left)}: {part}"


def _part(bundle: Bundle) -> str:
    kind, name = bundle.owner
    if kind is OwnerKind.POOL:
        return "devices and smoke tests" if bundle.component == "PoolReadiness" else "labels and taints"
    return f"the add-on {name}" if kind is OwnerKind.ADDON else f"the workload {name}"
