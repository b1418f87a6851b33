"""KubeVirt: the pods that its operator runs, and the launcher pod of a VM.

Source: kubevirt/kubevirt v1.9.0, `pkg/virt-controller/services/` and `pkg/virt-operator/resource/`.
"""

from collections import Counter

from ....kube import quantity
from ....kube.names import ARCH, OS
from ....kube.objects import (
    Json,
    controller,
    dig,
    filled,
    manifest,
    merged,
    name_of,
    namespace_of,
    required_nodes,
)
from ....kube.schema import METADATA, PLACEMENT, RESOURCES, Shape
from ...model.kinds import CustomKind, Peers
from ..labels import KVM
from ..pods import modelled_pod, requests
from . import pins

NAMESPACE = "kubevirt"
HOSTS = "hardpoint.dev/hosts"
"""In the status of the modelled KubeVirt resource: how many nodes run VMs."""
HANDLER = "virt-handler"
SCHEDULABLE = "kubevirt.io/schedulable"
TUN, VHOST = "devices.kubevirt.io/tun", "devices.kubevirt.io/vhost-net"
HANDLER_DEVICES = dict.fromkeys((KVM, TUN, VHOST), 1000)
CRITICAL_TOLERATION = {"key": "CriticalAddonsOnly", "operator": "Exists"}

_CONTROL_PLANE = [f"node-role.kubernetes.io/{role}" for role in ("control-plane", "master")]


_INSTANCE: Shape = PLACEMENT | {
    "architecture": str,
    "domain!": {
        "cpu": {"cores": int, "sockets": int, "threads": int},
        "resources": RESOURCES,
        "devices": {
            "autoattachGraphicsDevice": bool,
            "autoattachPodInterface": bool,
            "gpus": [{"deviceName": str}],
            "hostDevices": [{"deviceName": str}],
            "interfaces": [dict],
        },
    },
    "networks": [dict],
    "volumes": [{"name!": str, "containerDisk": {"image!": str}}],
}
_CONFIGURATION: Shape = {
    "configuration": {"developerConfiguration": {"cpuAllocationRatio": int}},
    "infra": {"nodePlacement": PLACEMENT},
    "workloads": {"nodePlacement": PLACEMENT},
}


def handler_labels(arch: str) -> dict[str, str]:
    machine = "virt" if arch == "arm64" else "q35"
    return {SCHEDULABLE: "true", f"machine-type.node.kubevirt.io/{machine}": "true"}


def image_of(kubevirt: Json, name: str) -> str:
    registry = dig(kubevirt, "spec", "imageRegistry", default=pins.REGISTRY)
    return f"{registry}/{name}:{dig(kubevirt, 'status', 'operatorVersion', default=pins.MANIFEST.version)}"


def components(kubevirt: Json, _: Peers) -> list[Json]:
    def placed(block: Json) -> Json:
        tolerations = [CRITICAL_TOLERATION, *block.get("tolerations", ())]
        return merged({"nodeSelector": {OS: "linux"}}, block, {"tolerations": tolerations})

    infra = dig(kubevirt, "spec", "infra", "nodePlacement")
    if infra is None:
        infra = {
            "affinity": required_nodes(*([{"key": key, "operator": "Exists"}] for key in _CONTROL_PLANE)),
            "tolerations": [
                {"key": key, "operator": "Exists", "effect": "NoSchedule"} for key in _CONTROL_PLANE
            ],
        }
    workloads = placed(dig(kubevirt, "spec", "workloads", "nodePlacement", default={}))
    handler = modelled_pod(
        image_of(kubevirt, HANDLER), workloads, requests("10m", "325Mi"), image_of(kubevirt, "virt-launcher")
    )
    if dig(kubevirt, "spec", "imagePullSecrets"):
        handler["containers"].append(
            {
                "name": "image-holder",
                "image": image_of(kubevirt, HANDLER),
                "resources": requests("100m", "20Mi"),
            }
        )
    hosts = dig(kubevirt, "status", HOSTS, default=2)
    servers = {
        "virt-api": (1 if hosts == 1 else max(2, hosts // 10), requests("5m", "500Mi")),
        "virt-controller": (2, requests("10m", "275Mi")),
        "virt-exportproxy": (2, requests("5m", "150Mi")),
    }
    return [
        controller("DaemonSet", HANDLER, NAMESPACE, handler),
        *(
            controller(
                "Deployment",
                name,
                NAMESPACE,
                modelled_pod(image_of(kubevirt, name), placed(infra), size),
                replicas=count,
            )
            for name, (count, size) in servers.items()
        ),
    ]


def instance_of(vm: Json) -> Json:
    spec: Json = vm["spec"]["template"]["spec"] if vm["kind"] == "VirtualMachine" else vm["spec"]
    return spec


def host_devices(vm: Json) -> list[str]:
    devices = dig(instance_of(vm), "domain", "devices", default={})
    return [
        entry["deviceName"]
        for key in ("gpus", "hostDevices")
        for entry in devices.get(key, ())
        if "deviceName" in entry
    ]


def launcher(vm: Json, kubevirt: Json) -> Json:
    spec = instance_of(vm)
    domain, developer = (
        spec["domain"],
        dig(kubevirt, "spec", "configuration", "developerConfiguration", default={}),
    )
    cpu, asked = domain.get("cpu", {}), dig(domain, "resources", "requests", default={})
    vcpus = cpu.get("cores", 1) * cpu.get("sockets", 1) * cpu.get("threads", 1)
    dedicated = bool(cpu.get("dedicatedCpuPlacement"))
    share = vcpus * quantity.UNIT // (1 if dedicated else developer.get("cpuAllocationRatio") or 10)

    usual: list[Json] = [{}] if dig(domain, "devices", "autoattachPodInterface", default=True) else []
    interfaces = dig(domain, "devices", "interfaces", default=usual)
    hardware = not developer.get("useEmulation")
    virtio = any(interface.get("model", "virtio") == "virtio" for interface in interfaces)
    devices = +Counter({KVM: int(hardware), TUN: int(bool(interfaces)), VHOST: int(hardware and virtio)})
    devices.update(host_devices(vm))

    compute = {
        "requests": {
            "cpu": asked.get("cpu", f"{share}m"),
            "memory": quantity.exact("memory", _memory(vm, vcpus, dedicated)),
        },
        "limits": {name: str(count) for name, count in devices.items()},
    }
    image, arch = image_of(kubevirt, "virt-launcher"), spec.get("architecture")
    volumes = spec.get("volumes", ())
    disks = [volume["containerDisk"]["image"] for volume in volumes if "containerDisk" in volume]
    selector = {**handler_labels(arch), ARCH: arch} if arch else {SCHEDULABLE: "true"}
    selector |= {"kubevirt.io/cpumanager": "true"} if dedicated else {}
    pod = modelled_pod(image, merged(spec, {"nodeSelector": selector}), compute)
    pod["containers"] += [
        {"name": "console-log", "image": image, "resources": requests("5m", "35M")},
        *(
            {"name": f"disk-{index}", "image": disk, "resources": requests("1m", "1M")}
            for index, disk in enumerate(disks)
        ),
    ]
    claims = [
        {"name": v["name"], "persistentVolumeClaim": {"claimName": v["name"]}}
        for v in volumes
        if v.keys() & {"persistentVolumeClaim", "dataVolume"}
    ]
    labels = {"kubevirt.io": "virt-launcher", **dig(vm, "spec", "template", "metadata", "labels", default={})}
    return manifest(
        "v1",
        "Pod",
        f"{name_of(vm)}-launcher",
        namespace_of(vm),
        labels=labels,
        spec=pod | filled(volumes=claims),
    )


def _memory(vm: Json, vcpus: int, dedicated: bool) -> int:
    """The guest's memory, and what QEMU and libvirt need around it."""
    spec = instance_of(vm)
    domain = spec["domain"]
    requested = quantity.parse(str(dig(domain, "resources", "requests", "memory", default=0)))
    limit = dig(domain, "resources", "limits", "memory", default=0)
    guest = requested or quantity.parse(str(dig(domain, "memory", "guest", default=limit)))
    extras = (
        (32, dig(domain, "devices", "autoattachGraphicsDevice", default=True)),
        (1024, host_devices(vm)),
        (128, spec.get("architecture") == "arm64"),
        (100, dedicated),
        (53, dig(domain, "devices", "tpm") is not None),
    )
    mebibytes = 220 + 8 * vcpus + 8 + sum(size for size, applies in extras if applies)
    page_tables = requested // 512 // quantity.UNIT * quantity.UNIT
    return int(guest + page_tables + mebibytes * quantity.MI)


def is_halted(vm: Json) -> bool:
    return vm["spec"].get("runStrategy") == "Halted" or vm["spec"].get("running") is False


def launchers(vm: Json, peers: Peers) -> list[Json]:
    return [] if is_halted(vm) else [launcher(vm, peers.get("KubeVirt", {}))]


_VM = CustomKind(make=launchers, pod_specs=lambda vm: [instance_of(vm)], pod_prefix="virt-launcher-")
KINDS = {
    ("kubevirt.io", "KubeVirt"): CustomKind({"spec": _CONFIGURATION, "status": {HOSTS: int}}, components),
    ("kubevirt.io", "VirtualMachine"): _VM._replace(
        shape={"spec!": {"template!": {"metadata": METADATA, "spec!": _INSTANCE}}}
    ),
    ("kubevirt.io", "VirtualMachineInstance"): _VM._replace(shape={"spec!": _INSTANCE}),
}
