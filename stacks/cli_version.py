"""Warns of a Pulumi CLI that can corrupt a real cluster's state."""

import os
import subprocess
from collections.abc import Iterator

from ..components.engine import running_cli
from ..kube.names import version_of
from ..spec import Stack
from ..spec.cluster import SANDBOX_CONTEXT
from ..spec.findings import Finding, warning

# pulumi/pulumi#17146
_SAFE_FROM = (3, 131)


def cli_findings(stack: Stack) -> Iterator[Finding]:
    if getattr(stack.cluster, "context", None) == SANDBOX_CONTEXT:
        return
    if (version := _running_version()) and version_of(version) < _SAFE_FROM:
        message = f"Pulumi {version} corrupts the state if a replacement fails in two updates running"
        fix = (
            f"use Pulumi {'.'.join(map(str, _SAFE_FROM))} or later; the runbook says how to repair the state"
        )
        yield warning("unsupported-version", "", message, fix)


def _running_version() -> str | None:
    """Older engines do not tell a program their version, so the CLI above this process is asked."""
    if (cli := running_cli()) is None:
        return None
    quiet = os.environ | {"PULUMI_SKIP_UPDATE_CHECK": "true"}
    return subprocess.run(
        [cli.exe(), "version"], env=quiet, capture_output=True, text=True, check=False
    ).stdout.strip()
