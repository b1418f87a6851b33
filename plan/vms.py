"""The `vm` workload, and what KubeVirt asks of any VM."""

from collections.abc import Iterator, Mapping, Sequence

from ..kube.names import ARCH, HOSTNAME
from ..kube.objects import Json, dig, filled, group_kind, manifest, name_of
from ..kube.taints import Toleration
from ..spec import Vm
from ..spec.findings import Finding, Refused, error, listed, unchecked
from . import host_devices, pins
from .bundle import Bundle, submitted
from .demands import Landing
from .host_devices import GATE, settings_of, vm_device
from .operators import kubevirt as operator
from .pod_specs import placement, pool_named
from .shapes import Shape
from .site import Site
from .workloads import workload_bundle

_PATH = "addons.kubevirt"


def _virtual_machine(
    site: Site, name: str, namespace: str, spec: Vm, placed: Json, arch: str, device: str | None
) -> Json:
    devices = filled(
        disks=[{"name": "root", "disk": {"bus": "virtio"}}],
        interfaces=[{"name": "default", "masquerade": {}}],
        gpus=[{"name": f"gpu{index}", "deviceName": device} for index in range(spec.gpus)],
    )
    disk = filled(image=site.image(spec.image), imagePullSecret=next(iter(site.pull_secrets), None))
    instance = filled(
        **placed,
        architecture=arch,
        # A VM that holds a device cannot migrate, whatever the cluster's default says.
        evictionStrategy="None" if spec.gpus else None,
        domain={"cpu": {"cores": spec.cpus}, "memory": {"guest": spec.memory}, "devices": devices},
        networks=[{"name": "default", "pod": {}}],
        volumes=[{"name": "root", "containerDisk": disk}],
    )
    body = {"runStrategy": "Always", "template": {"spec": instance}}
    return manifest(
        "kubevirt.io/v1",
        "VirtualMachine",
        name,
        namespace,
        annotations={"pulumi.com/waitFor": "condition=Ready"},
        spec=body,
    )


def _likely_hosts(pools: Sequence[Shape], placed: Json) -> list[Shape]:
    """Which pools give a VM its architecture and its GPU's name. The proof decides whether it lands."""
    selector, tolerations = (
        placed.get("nodeSelector", {}),
        list(map(Toleration.of, placed.get("tolerations", ()))),
    )

    def is_selected(pool: Shape) -> bool:
        known = pool.nodes().labels
        named = selector.get(HOSTNAME) in (None, *pool.spec.nodes) or not pool.spec.nodes
        # A label that no pool has yet may come from a zone or an add-on.
        keys = [key for key in selector if any(key in other.nodes().labels for other in pools)]
        return named and all(known.get(key) == selector[key] for key in keys)

    selected = list(filter(is_selected, pools))
    open_to_it = [
        p
        for p in selected
        if all(any(t.tolerates(taint) for t in tolerations) for taint in p.taints if taint.blocks)
    ]
    return open_to_it or selected


def vm_workload(site: Site, name: str, spec: Vm) -> Bundle:
    path = f"workloads.{name}"
    pool = pool_named(site, spec.pool, path)
    placed = placement(spec, pool, path)
    hosts = _likely_hosts(
        [p for p in site.pools.values() if p.runs_vms and (not spec.gpus or vm_device(site, p))], placed
    )
    devices = sorted({str(vm_device(site, host)) for host in hosts}) if spec.gpus else []
    if spec.gpus and not devices:
        has = (
            f"{pool.name} has the variant {pool.variant.name}"
            if pool and pool.variant
            else "no pool that it selects gives GPUs to VMs"
        )
        raise Refused(
            error(
                "device-missing",
                f"{path}.gpus",
                f"the VM {name} asks for a GPU, but {has}",
                "use a GPU pool with the variant default or vgpu",
            )
        )
    if len(devices) > 1:
        message = f"the VM {name} must name one GPU, and its pools offer {listed(devices)}"
        raise Refused(
            error(
                "missing-key",
                f"{path}.pool",
                message,
                f"add pool: {listed((host.name for host in hosts), last='or')}",
            )
        )
    built = sorted(
        {host.hardware.arch for host in hosts},
        key=lambda arch: (bool(spec.platforms) and arch not in spec.platforms, arch),
    )
    arch = spec.node_selector.get(ARCH) or next(iter(built), "amd64")
    vm = _virtual_machine(
        site, name, spec.namespace or "default", spec, placed, arch, next(iter(devices), None)
    )
    return workload_bundle(
        name, [submitted(vm, timeout_minutes=15)], [(site.image(spec.image), spec.platforms)]
    )


def inspect_vm(vm: Json, path: str) -> Iterator[Finding]:
    if vm["kind"] in ("VirtualMachine", "VirtualMachineInstance"):
        sized_by = {
            "an instancetype": vm["spec"].get("instancetype"),
            "huge pages": dig(operator.instance_of(vm), "domain", "memory", "hugepages"),
        }
        for what in (what for what, used in sized_by.items() if used):
            message = f"the VM {name_of(vm)} uses {what}, which the proof does not model"
            yield unchecked(
                "not-modelled", path, message, "`hardpoint verify` shows whether it was scheduled"
            )


def review_vm(site: Site, landing: Landing) -> Iterator[Finding]:
    vm, path = landing.demand.owner, landing.demand.subject
    if group_kind(vm) not in (("kubevirt.io", "VirtualMachine"), ("kubevirt.io", "VirtualMachineInstance")):
        return
    for device in sorted(
        {name for name in operator.host_devices(vm) if not host_devices.permits(site, name)}
    ):
        message = (
            f"{landing.pod.name} would never be made: {device} is not in KubeVirt's permittedHostDevices"
        )
        yield error(
            "device-not-permitted",
            path,
            message,
            f"list it under {_PATH}.permittedHostDevices, or remove replaceDefaults",
        )
    gated = host_devices.serves_vms(site) or GATE in settings_of(site).feature_gates
    if dig(operator.instance_of(vm), "domain", "devices", "hostDevices") and not gated:
        yield error(
            "device-not-permitted",
            path,
            f"hostDevices need KubeVirt's {GATE} gate",
            f"add it to {_PATH}.featureGates",
        )


def smoke_vm(site: Site, pool: Shape, devices: Mapping[str, int], namespace: str) -> Iterator[Json]:
    if settings_of(site).smoke_vm and operator.KVM in devices:
        spec = Vm(image=pins.SMOKE_VM, memory="256Mi", pool=pool.name)
        yield _virtual_machine(
            site,
            f"vm-{pool.name}"[:50].rstrip("-"),
            namespace,
            spec,
            placement(spec, pool, pool.path),
            pool.hardware.arch,
            None,
        )
