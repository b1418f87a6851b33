"""The Pulumi program: deploy the selected stack, or refuse it."""

from hardpoint.stacks import run

run()
