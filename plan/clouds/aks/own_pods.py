"""AKS's own pods. It publishes no table of them, so these are sums from real clusters of 2025 and 2026."""

from ....kube.objects import controller
from ....kube.quantity import MI, UNIT

# Cilium, CNS, the masquerade agent, the node manager, and the disk and file plugins.
ON_EACH_NODE = {"cpu": 400, "memory": 650 * MI, "pods": 6 * UNIT}

# CoreDNS, Konnectivity, metrics-server and the like: 13 pods, 900m and 550Mi in a small cluster.
PER_CLUSTER = controller(
    "Deployment",
    "AKS's own pods",
    "kube-system",
    {
        "tolerations": [{"key": "CriticalAddonsOnly", "operator": "Exists"}],
        "containers": [{"name": "main", "resources": {"requests": {"cpu": "70m", "memory": "43Mi"}}}],
    },
    replicas=13,
)
