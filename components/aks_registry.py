"""A container registry that an AKS cluster's nodes may pull from."""

from dataclasses import dataclass

import pulumi

from .. import spec
from ..plan.clouds.aks.cluster import registry_resources
from .azure import declare, grant, sdk


@dataclass(frozen=True, kw_only=True)
class AksRegistryArgs:
    registry: spec.Registry
    cluster: spec.AksCluster
    """Gives a new registry its location, tags and protection."""
    resource_group: pulumi.Input[str]
    """Where a new registry goes."""
    kubelet_object_id: pulumi.Input[str]


class AksRegistry(pulumi.ComponentResource):
    """A new or existing registry, and AcrPull on it for the cluster's kubelet."""

    login_server: pulumi.Output[str]

    def __init__(self, name: str, args: AksRegistryArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__("hardpoint:index:AksRegistry", name, None, opts)
        *new, role = registry_resources(args.cluster, args.registry, "")
        if new:
            registry = declare(
                self,
                f"{name}-",
                new[0],
                opts.depends_on if opts else None,
                resourceGroupName=args.resource_group,
            )
        else:
            registry = sdk("containerregistry").get_registry_output(
                registry_name=args.registry.name,
                resource_group_name=args.registry.resource_group,
                opts=pulumi.InvokeOptions(parent=self),
            )
        self.resources: list[pulumi.CustomResource] = [
            grant(self, f"{name}-", role, registry.id, args.kubelet_object_id)
        ]
        self.login_server = registry.login_server
        self.register_outputs({"loginServer": self.login_server})
