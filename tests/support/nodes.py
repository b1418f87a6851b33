"""Node objects, as a cluster would serve them."""


def node(name="a", labels=None, taints=(), **allocatable):
    status = {
        "allocatable": {"cpu": "16", "memory": "64Gi", "pods": "110"} | allocatable,
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    return {
        "metadata": {"name": name, "resourceVersion": "1", "labels": labels or {}},
        "spec": {"taints": list(taints)},
        "status": status,
    }
