"""Writes `pools` from a cluster's nodes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from ..hardware.gpus import gpus
from ..hardware.vm_sizes import vm_sizes
from ..kube import names, quantity
from ..kube.objects import Json, filled, name_of
from ..plan import labels
from ..plan.manifests import Written, guarded, read_manifests
from ..plan.operators.kubevirt import KVM
from ..spec.findings import Finding, Refused, error, warning
from ..spec.gpu_operator import CONTAINER, VARIANTS
from .client import Cluster, ClusterError
from .nodes import allocatable_of, labels_of, taints_of

_CLOUD_POOL_LABELS = (
    "kubernetes.azure.com/agentpool",
    "cloud.google.com/gke-nodepool",
    "eks.amazonaws.com/nodegroup",
)
# Labels and resources that Kubernetes, a cloud, an add-on or another pool key accounts for.
_DERIVED = (
    labels.DOMAIN,
    "hyperlight.dev",
    "nvidia.com",
    "kubevirt.io",
    "kubernetes.azure.com",
    "kubernetes.io",
    "k8s.io",
)
_REPLICAS = "nvidia.com/gpu.replicas"
_CLOUD_LABELS = ("agentpool", "accelerator", "storageprofile", "storagetier", "cpumanager")
_TELLING = (labels.HYPERVISOR, labels.GPU_WORKLOAD, labels.MIG_CONFIG, labels.VGPU_CONFIG, _REPLICAS)
_VIRTUALIZATION = ("feature.node.kubernetes.io/cpu-cpuid.VMX", "feature.node.kubernetes.io/cpu-cpuid.SVM")


def snapshot_of(file: Path | None, context: str | None, kubeconfig: str | None) -> tuple[Json, list[Finding]]:
    """From a list of nodes in `file`, or else from a live cluster. Raises Refused."""
    try:
        nodes = (
            [entry.obj for entry in read_manifests([file], "")[0]]
            if file
            else Cluster(context, kubeconfig).items("/api/v1/nodes")
        )
    except ClusterError as cause:
        raise cause.refusal() from None
    if not nodes or any(node.get("kind", "Node") != "Node" for node in nodes):
        raise Refused(
            error(
                "invalid-manifest",
                "",
                "this is not a list of nodes",
                "give the output of `kubectl get nodes -o json`",
            )
        )
    for node in nodes:
        with guarded(Written({"kind": "Node", **node}), ""):
            _pool([node])
    return pools_of(nodes)


def pools_of(nodes: Iterable[Json]) -> tuple[Json, list[Finding]]:
    """Nodes that would be described alike make one pool."""
    alike: dict[tuple[str | None, str], list[Json]] = {}
    findings: list[Finding] = []
    for node in sorted(nodes, key=name_of):
        own = labels_of(node)
        if own.get(names.OS, "linux") != "linux":
            findings.append(
                warning(
                    "node-mismatch",
                    "pools",
                    f"{name_of(node)} is left out: pools are Linux only",
                    "nothing, unless you need it",
                )
            )
            continue
        name = next((own[key] for key in (labels.POOL, *_CLOUD_POOL_LABELS) if key in own), None)
        alike.setdefault(
            (
                name,
                repr(
                    (_hardware(node), [own.get(key) for key in _TELLING], labels.POOL in own or _taints(node))
                ),
            ),
            [],
        ).append(node)

    pools: Json = {}
    taken: Counter[str] = Counter()
    for (name, _), members in alike.items():
        pool = _pool(members)
        stem = re.sub(
            r"[^a-z0-9]+", "-", (name or ("gpu" if "gpus" in pool["machine"] else "nodes")).lower()
        )[:55].strip("-")
        taken[stem] += 1
        name = stem if taken[stem] == 1 else f"{stem}-{taken[stem]}"
        pools[name] = pool
        findings += _doubts(f"pools.{name}", pool, members)
    return dict(sorted(pools.items())), findings


def _pool(nodes: Sequence[Json]) -> Json:
    first = labels_of(nodes[0])
    least = {key: min(allocatable_of(node).get(key, 0) for node in nodes) for key in allocatable_of(nodes[0])}
    shared = {
        key: value for key, value in first.items() if all(labels_of(node).get(key) == value for node in nodes)
    }
    taints = [taint for taint in _taints(nodes[0]) if all(taint in _taints(node) for node in nodes)]
    cpus, spot = least["cpu"] / quantity.UNIT, str(labels.SPOT) in taints
    variant = next(
        (v for v in VARIANTS.values() if v.workload == first.get(labels.GPU_WORKLOAD)),
        CONTAINER
        if any(n and key.startswith((labels.GPU, "nvidia.com/mig-")) for key, n in least.items())
        else None,
    )
    slices = first.get(_REPLICAS) or first.get(labels.SHARING_CONFIG, "").removeprefix("time-slices-")
    machine = {
        "cpus": int(cpus) if cpus.is_integer() else cpus,
        "memory": quantity.exact("memory", least["memory"] // quantity.MI * quantity.MI),
    }
    return filled(
        machine=machine | _hardware(nodes[0])[1],
        nodes=[name_of(node) for node in nodes],
        role="system"
        if "system" in (first.get(labels.ROLE), first.get("kubernetes.azure.com/mode"))
        else None,
        hypervisor=shared.get(labels.HYPERVISOR),
        vms=True if (labels.VMS in shared or least.get(KVM)) and not (variant and variant.for_vms) else None,
        gpu=filled(
            variant=variant.name if variant else None,
            mig=mig if (mig := shared.get(labels.MIG_CONFIG)) != "all-disabled" else None,
            timeSlices=int(slices) if slices.isdecimal() and int(slices) > 1 else None,
            vgpuProfile=shared.get(labels.VGPU_CONFIG),
        )
        if "gpus" in _hardware(nodes[0])[1]
        else None,
        devices={
            key: quantity.exact(key, n)
            for key, n in least.items()
            if n and _is_own(key) and (quantity.is_device(key) or key.startswith("hugepages-"))
        },
        labels={
            key: value for key, value in sorted(shared.items()) if _is_own(key) and key not in _CLOUD_LABELS
        },
        taints=[taint for taint in taints if taint != str(labels.SPOT)],
        spot=spot or None,
        zones=sorted({zone for node in nodes if (zone := labels_of(node).get(names.ZONE))}),
        maxPods=pods if (pods := least.get("pods", 0) // quantity.UNIT) not in (0, 110) else None,
    )


def _is_own(key: str) -> bool:
    return not names.is_under(key, *_DERIVED) or names.is_under(key, "node-role.kubernetes.io")


def _taints(node: Json) -> list[str]:
    """Those that come and go with a node's condition are left out."""
    passing = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "ToBeDeleted", "DeletionCandidate")
    return sorted(str(taint) for taint in taints_of(node) if not taint.key.startswith(passing))


def _hardware(node: Json) -> tuple[tuple[int, int], Json]:
    """A node's rough size, and the rest of its `machine`."""
    own, room = labels_of(node), allocatable_of(node)
    pci_id, count = _card(own, room)
    virtualization = (
        labels.HYPERVISOR in own
        or labels.VMS in own
        or room.get(KVM)
        or any(key in own for key in _VIRTUALIZATION)
    )
    return (round(room["cpu"] / quantity.UNIT), round(room["memory"] / quantity.GI / 2)), filled(
        arch=arch if (arch := own.get(names.ARCH, "amd64")) != "amd64" else None,
        virtualization=bool(virtualization) or None,
        nvlink=labels.GPU_CLIQUE in own or None,
        gpus={"pciId": pci_id, "count": count} if count else None,
    )


def _card(own: Mapping[str, str], room: Mapping[str, int]) -> tuple[str, int]:
    if labels.GPU_ID in own:
        return own[labels.GPU_ID].replace("-", ":"), int(own.get(labels.GPU_COUNT, 1))
    if (size := vm_sizes().get(own.get(names.INSTANCE_TYPE, "").lower())) and size.pci_id:
        return size.pci_id, size.gpus or 1
    for card in gpus().values():
        if whole := room.get(card.resource):
            return card.pci_id, whole // quantity.UNIT
        for profile in card.vgpu_profiles().values():
            if shared := room.get(profile.resource):
                return card.pci_id, max(1, shared // quantity.UNIT // profile.per_gpu)

    def words(name: str) -> set[str]:
        return set(re.findall(r"[a-z0-9]+", name.lower())) - {"nvidia", "tesla", "hgx", "rtx"}

    product = words(own.get("nvidia.com/gpu.product", ""))
    # Of the cards whose model number is in the product's name, the one that shares the most words with it.
    like = [
        card for card in gpus().values() if re.findall(r"[a-z]*\d+[a-z]*", card.model.lower())[0] in product
    ]
    best = max(
        like,
        key=lambda card: (len(words(card.model) & product), -len(words(card.model) - product)),
        default=None,
    )
    count = int(own.get("nvidia.com/gpu.count", 0)) or room.get(labels.GPU, 0) // quantity.UNIT
    # Under the single strategy, discovery counts MIG slices as GPUs.
    if best and "mig" in product and (layout := best.mig_layouts().get(own.get(labels.MIG_CONFIG, ""))):
        count = max(1, count // sum(layout.values()))
    return best.pci_id if best else "10DE:0000", count


def _doubts(path: str, pool: Json, nodes: Sequence[Json]) -> Iterator[Finding]:
    if pool["machine"].get("gpus", {}).get("pciId") == "10DE:0000":
        yield warning(
            "unknown-fact",
            f"{path}.machine.gpus.pciId",
            "the nodes do not say which GPU they have",
            "take it from `lspci -nn`",
        )
    listed_taints = {*pool.get("taints", ()), str(labels.SPOT)}
    for node in nodes:
        for taint in sorted(set(_taints(node)) - listed_taints):
            yield warning(
                "node-mismatch",
                f"{path}.taints",
                f"only {name_of(node)} has the taint {taint}, so it is left out",
                "give that node a pool of its own",
            )
