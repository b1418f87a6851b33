"""`hardpoint:cluster`: an AKS cluster to create, or a cluster that exists."""

import ipaddress
import json
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from .fields import (
    KubernetesVersion,
    Many,
    Model,
    Name,
    Positive,
    Text,
    Texts,
    Tree,
    Word,
    by_kind,
    invalid,
    matching,
    one_of,
)

SANDBOX_CONTEXT = "hardpoint-sandbox"


def _network(text: str) -> str:
    try:
        return str(ipaddress.IPv4Network(text))
    except ValueError as cause:
        raise invalid(str(cause), "write an IPv4 range such as 10.0.0.0/16") from None


def _profile(settings: dict[str, Any]) -> dict[str, Any]:
    """Azure spells these keys with hyphens and Pulumi in camelCase. Most take even numbers and booleans as
    text.
    """
    keys = {
        re.sub(r"-(\w)", lambda match: match[1].upper(), key): value
        for key, value in sorted(settings.items())
    }
    return {
        key: json.dumps(value)
        if isinstance(value, bool | int | float) and "daemonset" not in key.lower()
        else value
        for key, value in keys.items()
        if value is not None
    }


Network = Annotated[Word, AfterValidator(_network)]
Region = Annotated[
    str,
    AfterValidator(lambda text: "".join(text.lower().split())),
    matching(r"[a-z]+[0-9]?[a-z]*", "an Azure region", "write it like westus3"),
]
ClusterName = Annotated[
    Text,
    matching(
        r"[A-Za-z0-9]([-\w]{0,61}[A-Za-z0-9])?",
        "an AKS cluster name",
        "use 1 to 63 letters, digits, - and _, with a letter or digit at each end",
    ),
]
GroupName = Annotated[
    Text,
    matching(r"[-\w.()]{0,89}[-\w()]", "a resource group name", "use 1 to 90 letters, digits and - _ . ( )"),
]
Guid = Annotated[
    str,
    matching(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", "an object id", "copy it from Entra ID"),
]
SubnetId = Annotated[
    str,
    matching(
        r"(?i)/subscriptions/[^/]+/resourceGroups/[^/]+/providers/Microsoft\.Network/virtualNetworks/[^/]+/subnets/[^/]+",
        "a subnet's resource id",
        "copy it from `az network vnet subnet show --query id`",
    ),
]
RegistrySku = Literal["Basic", "Standard", "Premium"]
Tier = Literal["Free", "Standard", "Premium"]
Login = Literal["azurecli", "spn", "msi", "workloadidentity"]
PrincipalType = Literal["User", "ServicePrincipal"]


UpgradeChannel = Literal["none", "patch", "stable", "rapid", "node-image"]
NodeOsChannel = Literal["NodeImage", "SecurityPatch", "Unmanaged", "None"]
Outbound = Literal["loadBalancer", "managedNATGateway", "userAssignedNATGateway", "userDefinedRouting"]
Day = Literal["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]


class Deployer(Model):
    """A further identity that runs `pulumi up`, such as a pipeline's."""

    object_id: Guid = Field(description="Its object id in Entra ID, which is not its client id.")
    type: Annotated[PrincipalType, one_of(PrincipalType)] = Field(
        default="ServicePrincipal", description="What it is."
    )


class MaintenanceWindow(Model):
    """When AKS may start its own upgrades."""

    day: Annotated[Day, one_of(Day)] | None = Field(default=None, description="Left out, every day.")
    every_weeks: Annotated[Positive, Field(le=4)] = Field(default=1, description="With `day`, how often.")
    start: Annotated[Text, matching(r"([01]\d|2[0-3]):[0-5]\d", "a time", 'write it like "02:00"')] = Field(
        description="The time of day."
    )
    hours: Annotated[Positive, Field(ge=4, le=24)] = Field(default=4, description="Its length.")
    utc_offset: Annotated[Text, matching(r"[-+]\d\d:\d\d", "an offset", 'write it like "+01:00"')] = Field(
        default="+00:00", description="The time zone of `start`."
    )

    @model_validator(mode="after")
    def _weekly(self) -> Self:
        if self.every_weeks > 1 and not self.day:
            raise invalid("everyWeeks needs a day", "add day, or remove everyWeeks", at="everyWeeks")
        return self


class Registry(Model):
    """A container registry that the cluster's nodes may pull from."""

    name: Annotated[
        Text, matching(r"[a-z0-9]{5,50}", "a registry name", "use 5 to 50 lower-case letters or digits")
    ] = Field(description="Its name, which is unique across Azure.")
    resource_group: GroupName | None = Field(
        default=None, description="The group of a registry that exists. Left out, the registry is created."
    )
    sku: Annotated[RegistrySku, one_of(RegistrySku)] = Field(
        default="Standard", description="A new registry's tier."
    )


class AksCluster(Model):
    """An AKS cluster that Hardpoint creates."""

    kind: Literal["aks"] = "aks"
    location: Region = Field(description="The Azure region.")
    kubernetes_version: KubernetesVersion = Field(description='The control plane\'s version, such as "1.35".')
    name: ClusterName | None = Field(default=None, description="Defaults to `hardpoint-<stack>`.")
    resource_group: GroupName | None = Field(
        default=None, description="A group that exists. Left out, `<name>-rg` is created."
    )
    create_resource_group: bool = Field(
        default=False, description="Create the group that `resourceGroup` names."
    )
    system_pool: Name | None = Field(
        default=None, description="Which of several system pools is the cluster's own. Defaults to `system`."
    )
    tier: Annotated[Tier, one_of(Tier)] = Field(default="Standard", description="The pricing tier.")
    subnet_id: SubnetId | None = Field(default=None, description="Your subnet, for the nodes of every pool.")
    vnet_cidr: Network | None = Field(
        default=None, description="That subnet's network, to check for overlaps."
    )
    pod_cidr: Network = Field(
        default="10.244.0.0/16", description="The overlay range. Each node takes a /24."
    )
    service_cidr: Network = Field(
        default="10.0.0.0/16", description="The range for Services. DNS is its tenth address."
    )
    private_api_server: bool = Field(default=False, description="Keep the API server off the internet.")
    authorized_ip_ranges: Many[Network] = Field(
        default=[], description="The only ranges that may reach the API server."
    )
    admin_groups: Many[Guid] = Field(default=[], description="Entra groups that administer the cluster.")
    login: Annotated[Login, one_of(Login)] = Field(default="azurecli", description="How kubelogin signs in.")
    deployer_type: Annotated[PrincipalType, one_of(PrincipalType)] = Field(
        default="User",
        description="Not needed: it is taken from whoever is signed in, where that can be told.",
    )
    deployers: list[Deployer] = Field(
        default=[], description="Cluster admins beside whoever runs the first `pulumi up`."
    )
    upgrade_channel: Annotated[UpgradeChannel, one_of(UpgradeChannel)] = Field(
        default="none", description="How AKS upgrades Kubernetes by itself."
    )
    upgrade_window: MaintenanceWindow | None = Field(default=None, description="When. Left out, at any hour.")
    node_os_channel: Annotated[NodeOsChannel, one_of(NodeOsChannel)] = Field(
        default="NodeImage",
        description="How AKS patches nodes. `NodeImage` drains and reimages each, about weekly.",
    )
    node_os_window: MaintenanceWindow | None = Field(default=None, description="When. Left out, at any hour.")
    outbound_type: Annotated[Outbound, one_of(Outbound)] = Field(
        default="loadBalancer", description="How traffic leaves. Changing it replaces the cluster."
    )
    autoscaler: Annotated[dict[str, Any], AfterValidator(_profile)] = Field(
        default={},
        description=(
            "The autoscaler's profile, such as `{expander: least-waste, scaleDownUnneededTime: 20m}`."
        ),
    )
    properties: Tree = Field(default={}, description="Any other input of azure-native's `ManagedCluster`.")
    ssh: bool = Field(default=False, description="Leave SSH to the nodes on.")
    registry: Registry | None = Field(default=None, description="A registry to grant AcrPull on.")
    tags: Texts = Field(default={}, description="Azure tags for everything that is created.")
    protect: bool = Field(
        default=True, description="Have Pulumi refuse to delete the cluster, group and registry."
    )


class ExistingCluster(Model):
    """Any cluster in a kubeconfig."""

    kind: Literal["existing"] = "existing"
    context: Annotated[Text, Field(min_length=1)] = Field(
        description="The kubeconfig context. The current one is never assumed."
    )
    kubernetes_version: KubernetesVersion = Field(description='The cluster\'s version, such as "1.35".')
    kubeconfig: Text | None = Field(
        default=None, description="A path. Defaults to `$KUBECONFIG`, then `~/.kube/config`."
    )
    extended_resource_toleration: bool = Field(
        default=False,
        description="The API server lets a pod tolerate taints named after its devices, as on AKS and GKE.",
    )


Cluster = Annotated[AksCluster | ExistingCluster, Field(discriminator="kind"), by_kind("aks", "existing")]
