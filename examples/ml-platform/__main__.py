"""The whole platform is in Pulumi.prod.yaml."""

from hardpoint.stacks import run

run()
