"""AKS stacks that use every setting between them."""

from support.stacks import SYSTEM, on_aks

SUBNET = "/subscriptions/net/resourceGroups/g/providers/Microsoft.Network/virtualNetworks/v/subnets/n"
GROUP = "11111111-2222-3333-4444-555555555555"
EVERYTHING = on_aks(
    {
        "system": SYSTEM
        | {
            "count": None,
            "autoscale": {"min": 2, "max": 4},
            "taints": ["CriticalAddonsOnly=true:NoSchedule"],
        },
        "gpu": {
            "vmSize": "Standard_NC4as_T4_v3",
            "count": 1,
            "spot": True,
            "spotMaxPrice": 0.5,
            "evictionPolicy": "Deallocate",
        },
        "mshv": {
            "vmSize": "Standard_D4s_v5",
            "hypervisor": "mshv",
            "autoscale": {"min": 1, "max": 5},
            "zones": [2, 1],
            "maxPods": 60,
            "kubernetesVersion": "1.34",
            "osDiskType": "Managed",
            "osDiskSizeGb": 64,
            "encryptionAtHost": True,
            "maxSurge": 2,
            "labels": {"a": "b"},
            "taints": ["c:NoExecute"],
            "tags": {"team": "edge"},
        },
    },
    {
        "name": "my_aks",
        "subnetId": SUBNET,
        "authorizedIpRanges": ["203.0.113.0/24"],
        "adminGroups": [GROUP],
        "registry": {"name": "newone"},
        "tags": {"env": "test"},
        "login": "msi",
    },
)
PIPELINE = "aaaaaaaa-2222-3333-4444-555555555555"
PRODUCTION = on_aks(
    {
        "fips": {
            "vmSize": "Standard_D4s_v5",
            "count": 2,
            "properties": {"enableFIPS": True, "upgradeSettings": {"drainTimeoutInMinutes": 60}},
        }
    },
    {
        "tier": "Premium",
        "deployers": [{"objectId": PIPELINE}],
        "upgradeChannel": "patch",
        "upgradeWindow": {"day": "saturday", "everyWeeks": 2, "start": "02:00", "utcOffset": "+01:00"},
        "nodeOsChannel": "SecurityPatch",
        "nodeOsWindow": {"start": "23:30", "hours": 6},
        "outboundType": "managedNATGateway",
        "autoscaler": {
            "expander": "least-waste",
            "scale-down-utilization-threshold": 0.4,
            "ignoreDaemonsetsUtilization": True,
        },
        "properties": {
            "workloadAutoScalerProfile": {"keda": {"enabled": True}},
            "networkProfile": {"natGatewayProfile": {"idleTimeoutInMinutes": 10}},
        },
    },
)
