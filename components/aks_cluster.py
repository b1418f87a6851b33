"""An AKS cluster."""

import base64
from typing import Any

import pulumi

from .. import spec
from ..kube.objects import digest
from ..plan import Plan
from ..plan.clouds.aks.cluster import fixed_settings, unattended_kubeconfig
from ..plan.clouds.aks.pools import settings_of
from ..spec.findings import error
from .args import ClusterAccess, PlatformArgs, plan_alone, refuse
from .azure import declare, grant, sdk
from .dynamic import Check

_ROLE_MINUTES = 10


class AksCluster(pulumi.ComponentResource):
    """The cluster with its one inline system pool, its resource group, and the deployer's role on it.

    `kubeconfig` is secret, logs in unattended, and resolves only once that role works.
    """

    name: pulumi.Output[str]
    resource_group: pulumi.Output[str]
    kubelet_object_id: pulumi.Output[str]
    oidc_issuer_url: pulumi.Output[str]
    kubeconfig: pulumi.Output[str]
    access: ClusterAccess
    """For other components; its `identifier` suits a Kubernetes provider's `cluster_identifier`."""

    def __init__(
        self, name: str, args: PlatformArgs | Plan, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        plan, prefix = (
            (args, "") if isinstance(args, Plan) else (plan_alone(name, args, "cluster")[0], f"{name}-")
        )
        if not isinstance(plan.context.stack.cluster, spec.AksCluster):
            raise refuse(
                [
                    error(
                        "invalid-value",
                        "cluster",
                        "this describes an existing cluster",
                        "pass a spec.AksCluster",
                    )
                ]
            )
        settings, client = settings_of(plan.context), sdk("authorization")
        planned = {resource.name: resource for resource in plan.bundles[0].resources}
        super().__init__("hardpoint:index:AksCluster", name, None, opts)

        earlier = opts.depends_on if opts else None
        if "group" in planned:
            earlier = [declare(self, prefix, planned["group"], earlier)]
        cluster = declare(self, prefix, planned["cluster"], earlier)
        deployer = client.get_client_config_output(opts=pulumi.InvokeOptions(parent=self)).object_id
        roles = [grant(self, prefix, planned["deployer-role"], cluster.id, deployer)]
        if "subnet-role" in planned:
            roles.append(
                grant(
                    self,
                    prefix,
                    planned["subnet-role"],
                    planned["subnet-role"].inputs["scope"],
                    cluster.identity.principal_id,
                )
            )

        # The id is unknown until the cluster exists, so no earlier preview asks for its credentials.
        self.name = cluster.id.apply(lambda _: planned["cluster"].inputs["resourceName"])
        self.resource_group = cluster.id.apply(lambda _: planned["cluster"].inputs["resourceGroupName"])
        issued = sdk("containerservice").list_managed_cluster_user_credentials_output(
            resource_group_name=self.resource_group,
            resource_name=self.name,
            format="exec",
            opts=pulumi.InvokeOptions(parent=self),
        )

        def unattended(kubeconfigs: Any) -> str:
            return unattended_kubeconfig(base64.b64decode(kubeconfigs[0].value).decode(), settings.login)

        kubeconfig = pulumi.Output.secret(issued.kubeconfigs.apply(unattended))
        identifier = f"aks/{planned['cluster'].inputs['resourceName']}/{digest(fixed_settings(plan.context))}"
        wait = {
            "check": "access",
            "params": {},
            "minutes": _ROLE_MINUTES,
            "kubeconfig": kubeconfig,
            "cluster": identifier,
        }
        admitted = Check(
            f"{prefix}deployer-access", wait, pulumi.ResourceOptions(parent=self, depends_on=roles)
        )
        self.kubeconfig = pulumi.Output.all(kubeconfig, admitted.id).apply(lambda both: str(both[0]))
        self.access = ClusterAccess(kubeconfig=self.kubeconfig, identifier=identifier)
        self.kubelet_object_id = cluster.identity_profile.apply(
            lambda profile: profile["kubeletidentity"].object_id
        )
        self.oidc_issuer_url = cluster.oidc_issuer_profile.issuer_url
        self.resources: list[pulumi.CustomResource] = [cluster, *roles, admitted]
        self.register_outputs({"name": self.name, "resourceGroup": self.resource_group})
