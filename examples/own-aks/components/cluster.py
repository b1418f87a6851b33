import base64

import pulumi
import pulumi_kubernetes
from pulumi_azure_native import containerservice, resources


class Cluster(pulumi.ComponentResource):
    """An AKS cluster that was there before Hardpoint."""

    def __init__(self, name: str, location: str, version: str) -> None:
        super().__init__("example:index:Cluster", name)
        child = pulumi.ResourceOptions(parent=self)
        self.group = resources.ResourceGroup(name, location=location, opts=child)
        self.cluster = containerservice.ManagedCluster(
            name,
            resource_group_name=self.group.name,
            dns_prefix=name,
            kubernetes_version=version,
            identity={"type": containerservice.ResourceIdentityType.SYSTEM_ASSIGNED},
            agent_pool_profiles=[
                {"name": "system", "mode": "System", "vm_size": "Standard_D4s_v5", "count": 2}
            ],
            opts=child,
        )
        issued = containerservice.list_managed_cluster_user_credentials_output(
            resource_group_name=self.group.name, resource_name=self.cluster.name
        )
        self.kubeconfig = pulumi.Output.secret(
            issued.kubeconfigs[0].value.apply(lambda text: base64.b64decode(text).decode())
        )
        self.provider = pulumi_kubernetes.Provider(
            name, kubeconfig=self.kubeconfig, cluster_identifier=name, opts=child
        )
        self.register_outputs({})
