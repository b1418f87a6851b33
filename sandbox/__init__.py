"""A local cluster with a real control plane and simulated nodes, and the toolchain that it needs."""

import sys


class SandboxError(Exception):
    """Something that the user can mend, in words that say how."""


def say(progress: str) -> None:
    print(f"· {progress}", file=sys.stderr, flush=True)
