"""Plays the node-local plugins: a node gains a label or device only from a pod that runs on it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..hardware.gpus import Gpu, gpu
from ..kube.names import ARCH
from ..kube.objects import Json, dig, name_of
from ..live.nodes import labels_of
from ..plan import hyperlight, labels
from ..plan.operators import gpu_operator, kubevirt
from ..spec.gpu_operator import CONTAINER, PASSTHROUGH
from .hardware import Hardware
from .kubelet import variable


class Settings(NamedTuple):
    """The cluster-wide objects that plugins read. Each is empty until its operator runs."""

    policy: Json
    sharing: Mapping[str, str]
    kubevirt: Json


class Advertised(NamedTuple):
    labels: dict[str, str]
    devices: dict[str, int]
    channel: bool


def advertised(node: Json, pods: Sequence[Json], settings: Settings) -> Advertised:
    hardware, own = Hardware.of(node), labels_of(node)
    running = {
        owner["name"]: pod
        for pod in pods
        for owner in pod["metadata"].get("ownerReferences", ())
        if owner["kind"] == "DaemonSet"
    }
    found: dict[str, str] = {}
    devices: dict[str, int] = {}

    if (plugin := running.get(hyperlight.PLUGIN)) and hardware.hypervisor:
        devices[labels.HYPERVISOR] = int(variable(plugin, "DEVICE_COUNT") or 2000)

    card = gpu(hardware.gpu) if hardware.gpus else None
    if card and any(name.endswith(f"{gpu_operator.NFD}-worker") for name in running):
        found[gpu_operator.PCI_PRESENT] = "true"
        operands = gpu_operator.operands_on(settings.policy, own, card) if settings.policy else []
        found |= dict.fromkeys(
            (*[gpu_operator.PRESENT] * bool(operands), *(operand.label for operand in operands)), "true"
        )
        keys = {operand.key for operand in operands if operand.daemon in running}
        if "gfd" in keys:
            found |= {
                "nvidia.com/gpu.product": "-".join(card.model.replace("/", " ").replace(":", " ").split()),
                "nvidia.com/gpu.count": str(hardware.gpus),
            }
            found |= {labels.GPU_CLIQUE: "sandbox.1"} if hardware.nvlink else {}
        if len(keys) == len({operand.key for operand in operands}):
            devices |= _gpus(settings, own, card, hardware.gpus, keys)

    if kubevirt.HANDLER in running:
        found |= kubevirt.handler_labels(own[ARCH])
        devices |= kubevirt.HANDLER_DEVICES | ({} if hardware.hypervisor == "kvm" else {kubevirt.KVM: 0})
        devices |= _handler_gpus(settings.kubevirt, own, card, hardware.gpus) if card else {}
    return Advertised(
        found, devices, bool(card) and any(name.endswith("-kubelet-plugin") for name in running)
    )


def _gpus(
    settings: Settings, own: Mapping[str, str], card: Gpu, cards: int, running: set[str]
) -> dict[str, int]:
    variant = gpu_operator.variant_on(settings.policy, own)
    if variant is CONTAINER:
        return (
            gpu_operator.pod_devices(settings.policy, settings.sharing, own, card, cards)
            if "devicePlugin" in running
            else {}
        )
    if "sandboxDevicePlugin" not in running:
        return {}
    if variant is PASSTHROUGH:
        return {card.resource: cards} if "vfioManager" in running else {}
    profile = card.vgpu_profiles().get(own.get(labels.VGPU_CONFIG, card.default_vgpu))
    return {profile.resource: profile.per_gpu * cards} if profile and "vgpuDeviceManager" in running else {}


def _handler_gpus(resource: Json, own: Mapping[str, str], card: Gpu, cards: int) -> dict[str, int]:
    """virt-handler advertises the vGPUs that KubeVirt's table lists without an external provider."""
    profile = card.vgpu_profiles().get(own.get(labels.VGPU_CONFIG, ""))
    if not profile:
        return {}
    config = dig(resource, "spec", "configuration", default={})
    entries = [entry for entries in config.get("permittedHostDevices", {}).values() for entry in entries]
    mine = (
        e
        for e in entries
        if e.get("pciVendorSelector") == card.pci_id
        or e.get("mdevNameSelector", "").endswith(f" {profile.name}")
    )
    names = [entry["resourceName"] for entry in mine if not entry.get("externalResourceProvider")]
    creation = config.get("mediatedDevicesConfiguration", {})
    creates = creation.get("enabled", True) and creation.keys() - {"enabled"}
    return dict.fromkeys(names or [profile.resource] * bool(creates), profile.per_gpu * cards)


def channel_slice(node: Json, driver: str) -> Json:
    devices = [
        {"name": f"{kind}-0", "attributes": {"type": {"string": kind}, "id": {"int": 0}}}
        for kind in ("channel", "daemon")
    ]
    pool = {"name": name_of(node), "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": driver, "nodeName": name_of(node), "pool": pool, "devices": devices}
    return {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceSlice",
        "metadata": {"name": f"{name_of(node)}-channels"},
        "spec": spec,
    }
