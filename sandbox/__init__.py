"""A local cluster with a real control plane and simulated nodes, and the toolchain that it needs."""


class SandboxError(Exception):
    """Something that the user can mend, in words that say how."""
