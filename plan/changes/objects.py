"""What is remembered of one Kubernetes object: what would replace it, and what would be lost with it."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from ...kube.objects import Json, dig, digest, group_kind, hook_of, name_of
from ...placement.requests import requests_of
from ...spec.findings import listed
from ..model.bundle import RELEASE_NAME
from ..model.labels import REVISION

# The fields of `spec` for which Pulumi deletes an object and makes it anew.
# Source: pulumi/pulumi-kubernetes, `provider/pkg/provider/diff.go`.
_REPLACING = {
    ("", "PersistentVolume"): (
        *("awsElasticBlockStore", "azureDisk", "azureFile", "cephfs", "cinder", "csi", "fc", "flexVolume"),
        *("flocker", "gcePersistentDisk", "glusterfs", "hostPath", "iscsi", "local", "nfs"),
        *(
            "photonPersistentDisk",
            "portworxVolume",
            "quobyte",
            "rbd",
            "scaleIO",
            "storageos",
            "vsphereVolume",
        ),
    ),
    ("", "PersistentVolumeClaim"): ("accessModes", "selector", "storageClassName", "volumeName"),
    ("", "ResourceQuota"): ("scopes",),
    ("", "Service"): ("clusterIP",),
    ("apps", "DaemonSet"): ("selector",),
    ("apps", "Deployment"): ("selector",),
    ("apps", "StatefulSet"): (
        *("podManagementPolicy", "revisionHistoryLimit", "selector", "serviceName", "volumeClaimTemplates"),
    ),
    ("batch", "Job"): ("completions", "parallelism", "selector", "template"),
}
# What format 1 digested, in this order. It must not change while that format is read.
_FORMAT_1 = {
    "DaemonSet": ("selector",),
    "Deployment": ("selector",),
    "Job": ("template", "completions"),
    "PersistentVolumeClaim": ("accessModes", "storageClassName"),
    "StatefulSet": ("selector", "serviceName", "volumeClaimTemplates", "podManagementPolicy"),
}
# By kind, in lower case: format 1 knows no more of an object than that.
_ALWAYS_HOLDS = {
    "customresourcedefinition": "every object of its kind, whoever made it",
    "datavolume": "its disk",
    "featurestore": "its registry and stored features",
    "persistentvolumeclaim": "its volume",
    "volumesnapshot": "its snapshot",
}
_MAY_HOLD = {
    "persistentvolume": "its data, unless it is retained",
    "statefulset": "any claims that go with it",
    "virtualmachine": "any disks that it owns",
    "virtualmachinepool": "any disks that its VMs own",
}
_STORAGE_KEYS = {
    "persistentVolumeClaim",
    "pvcTemplate",
    "storage",
    "volumeClaimTemplate",
    "volumeClaimTemplates",
}


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class ObjectRecord(Part):
    summary: str
    """One digest of most of `fields`, which is all that format 1 kept."""
    fields: dict[str, str] | None = None
    """A digest of each field whose change replaces it."""
    holds: str = ""
    """What is lost if it is deleted."""
    stores: bool = False
    """It asks its operator for storage, which may or may not outlive it."""
    claims: int | None = None
    """How many replicas of a StatefulSet have claims."""
    size: int | None = None
    """Of a claim."""
    sheds_claims: bool = False
    """Scaling it down deletes claims."""

    @classmethod
    def of(cls, obj: Json) -> Self:
        spec, kind = dig(obj, "spec", default={}), group_kind(obj)
        revision = dig(obj, "metadata", "labels", REVISION)
        notes = dig(obj, "metadata", "annotations", default={})
        is_hook = bool(hook_of(obj)) and "upgrade" not in hook_of(obj)
        is_kept = RELEASE_NAME in notes and (notes.get("helm.sh/resource-policy") == "keep" or is_hook)
        size = requests_of(spec).get("storage") if kind == ("", "PersistentVolumeClaim") else None
        fields = {f"spec.{key}": dig(spec, key) for key in _REPLACING.get(kind, ())}
        fields |= {
            "its API group": kind[0],
            "its settings": revision,
            "its release": notes.get(RELEASE_NAME),
            "spec": spec if kind[1] == "Pod" else None,
        }
        earlier = (
            obj.get("spec") if kind[1] == "Pod" else [dig(spec, key) for key in _FORMAT_1.get(kind[1], ())]
        )
        has_claims = kind == ("apps", "StatefulSet") and bool(spec.get("volumeClaimTemplates"))
        return cls(
            summary=digest([revision, earlier], length=8),
            fields={key: digest(value, length=8) for key, value in fields.items() if value is not None},
            holds="" if is_kept else _holds(obj),
            size=size,
            stores=has_claims or ("." in kind[0] and _asks_for_storage(spec)),
            claims=spec.get("replicas", 1) if has_claims else None,
            sheds_claims=has_claims
            and dig(spec, "persistentVolumeClaimRetentionPolicy", "whenScaled") == "Delete",
        )

    @classmethod
    def of_format_1(cls, identity: str, summary: str) -> Self:
        kind = identity.partition("/")[0]
        return cls(summary=summary, holds=(_ALWAYS_HOLDS | _MAY_HOLD).get(kind, ""))

    def replaced_by(self, new: Self) -> list[str]:
        """The fields that keep it from being updated to `new`."""
        if self.fields is None or new.fields is None:
            return ["an immutable field"] if self.summary != new.summary else []
        return sorted(key for key in self.fields | new.fields if self.fields.get(key) != new.fields.get(key))


def _holds(obj: Json) -> str:
    spec = obj.get("spec")
    match group_kind(obj):
        case ("apps", "StatefulSet"):
            goes = dig(spec, "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
            return _named("claims", dig(spec, "volumeClaimTemplates")) if goes else ""
        case ("", "PersistentVolume"):
            return "its data" if dig(spec, "persistentVolumeReclaimPolicy") == "Delete" else ""
        case (_, "VirtualMachine"):
            return _named("disks", dig(spec, "dataVolumeTemplates"))
        case (_, "VirtualMachinePool"):
            return _named("VMs' disks", dig(spec, "virtualMachineTemplate", "spec", "dataVolumeTemplates"))
        case ("postgresql.cnpg.io", "Cluster"):
            return "its databases"
    return _ALWAYS_HOLDS.get(obj["kind"].lower(), "")


def _named(what: str, templates: Any) -> str:
    return (
        f"its {what} ({listed(map(name_of, templates))})" if templates and isinstance(templates, list) else ""
    )


def _asks_for_storage(tree: Any) -> bool:
    if isinstance(tree, dict):
        return bool(_STORAGE_KEYS & tree.keys()) or _asks_for_storage(list(tree.values()))
    return isinstance(tree, list) and any(map(_asks_for_storage, tree))
