"""One of each kind of object that holds data."""

from hardpoint.kube.objects import manifest

SPEC = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
CLAIM = manifest("v1", "PersistentVolumeClaim", "ledger", spec=SPEC)
DATABASE = manifest(
    "apps/v1",
    "StatefulSet",
    "pg",
    spec={
        "replicas": 2,
        "serviceName": "pg",
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"},
        "selector": {"matchLabels": {"app": "pg"}},
        "template": {
            "metadata": {"labels": {"app": "pg"}},
            "spec": {"containers": [{"name": "a", "image": "a"}]},
        },
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": SPEC}],
    },
)
DESK = manifest(
    "kubevirt.io/v1",
    "VirtualMachine",
    "desk",
    spec={
        "dataVolumeTemplates": [{"metadata": {"name": "root"}}],
        "template": {"spec": {"domain": {"devices": {}}}},
    },
)
HOLDERS = [
    CLAIM,
    DATABASE,
    DESK,
    manifest("feast.dev/v1", "FeatureStore", "credit", spec={"feastProject": "credit"}),
    manifest(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "things.example.com",
        spec={
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"kind": "Thing", "plural": "things"},
            "versions": [],
        },
    ),
]
