"""KubeVirt, and the `vm` workload."""

from collections.abc import Iterator, Mapping, Sequence

from ..kube.names import ARCH, HOSTNAME, OS, version_of
from ..kube.objects import Json, controller, dig, digest, filled, group_kind, manifest, name_of
from ..kube.taints import Toleration, tolerating
from ..spec import Vm
from ..spec.findings import Finding, Refused, error, listed, unchecked, warning
from . import host_devices, labels, pins
from .addon import Addon
from .bundle import Bundle, Chain, Hint, Step, check, submitted
from .demands import Landing
from .host_devices import GATE, settings_of, vm_device
from .installs import install_findings, pull_secret, remote_manifest
from .operators import kubevirt as operator
from .operators.pods import modelled_pod, requests
from .pod_specs import placement, pool_named
from .shapes import Shape
from .site import Site, tolerations_for
from .workloads import annotated, workload_bundle

_PATH = "addons.kubevirt"


def _bundle(site: Site, _: Sequence[Json]) -> Bundle:
    settings, pools = settings_of(site), [pool for pool in site.pools.values() if pool.runs_vms]
    resource = _kubevirt(site, pools)
    install = remote_manifest(site, settings, pins.KUBEVIRT, "kubevirt")
    placed = {
        "nodeSelector": {OS: "linux"},
        "tolerations": tolerating(site.operator_taints, [operator.CRITICAL_TOLERATION]),
    }
    # The status tells the models which version's images to name.
    running = resource | {"status": {"operatorVersion": settings.version or pins.KUBEVIRT.version}}
    pod = modelled_pod(operator.image_of(running, "virt-operator"), placed, requests("10m", "450Mi"))
    return Bundle(
        "KubeVirt",
        "kubevirt",
        _PATH,
        [
            install,
            *pull_secret(site, operator.NAMESPACE),
            submitted(annotated(resource, {"pulumi.com/waitFor": "condition=Available"}), timeout_minutes=20),
            check("kubevirt-ready", "kubevirt", revision=digest(resource, install.inputs)),
        ],
        [controller("Deployment", "virt-operator", operator.NAMESPACE, pod, replicas=2), running],
        [
            Chain(
                pool.name,
                [Step(operator.HANDLER, operator.handler_labels(pool.hardware.arch))],
                operator.HANDLER_DEVICES | host_devices.handler_gpus(site, pool),
            )
            for pool in pools
        ],
        findings=[
            *install_findings(site, "kubevirt", settings, pins.KUBEVIRT),
            *host_devices.table_findings(site),
            *_faults(site, pools),
        ],
    )


def _release(site: Site) -> tuple[int, ...]:
    return version_of(settings_of(site).version or pins.KUBEVIRT.version)


def _kubevirt(site: Site, pools: Sequence[Shape]) -> Json:
    settings, recent = settings_of(site), _release(site) >= (1, 9)
    gates = list(dict.fromkeys([*settings.feature_gates, *[GATE] * host_devices.serves_vms(site)]))
    devices = host_devices.configuration(site)
    if (
        _release(site) < (1, 8)
        and devices.get("mediatedDevicesConfiguration", {}).pop("enabled", None) is False
    ):
        gates.append("DisableMDEVConfiguration")
    # From 1.9 ImageVolume is on, and breaks container disks before Kubernetes 1.35.
    too_old = any(version_of(pool.version) < (1, 35) for pool in site.pools.values())
    developer = filled(
        featureGates=gates,
        disabledFeatureGates=["ImageVolume"] if recent and too_old and "ImageVolume" not in gates else None,
        cpuAllocationRatio=settings.cpu_allocation_ratio,
    )
    spec = filled(
        uninstallStrategy="BlockUninstallIfWorkloadsExist",
        imageRegistry=site.image(pins.KUBEVIRT_REGISTRY) if site.mirror else None,
        imagePullSecrets=site.pull_secret_refs,
        # Any placement at all lifts the need for control-plane nodes, which managed clusters lack.
        infra={
            "nodePlacement": filled(nodeSelector={OS: "linux"}, tolerations=tolerating(site.operator_taints))
        },
        workloads={
            "nodePlacement": filled(nodeSelector={labels.VMS: "true"}, tolerations=tolerations_for(pools))
        }
        if pools
        else None,
        configuration=filled(
            developerConfiguration=developer,
            virtTemplateDeployment={"enabled": False} if recent else None,
            **devices,
        ),
    )
    return manifest("kubevirt.io/v1", "KubeVirt", "kubevirt", operator.NAMESPACE, spec=spec)


def _faults(site: Site, pools: Sequence[Shape]) -> Iterator[Finding]:
    if not pools:
        yield warning(
            "device-unavailable",
            _PATH,
            "KubeVirt is installed, but no pool runs VMs",
            "set vms: true on a pool with virtualization",
        )
    elif not any(pool.present for pool in pools):
        message = "KubeVirt never becomes ready while every VM pool is empty"
        yield error("scale-from-zero", pools[0].path, message, "keep at least one node in a VM pool")
    for pool in pools:
        if pool.spec.hypervisor == "mshv":
            message = f"KubeVirt VMs need /dev/kvm, and the MSHV nodes of {pool.name} have none"
            yield error("conflicting-settings", f"{pool.path}.vms", message, "run VMs on another pool")
        if pool.by_sriov and _release(site) < (1, 9):
            yield error(
                "unsupported-version",
                f"{_PATH}.version",
                "vGPU by SR-IOV needs KubeVirt v1.9.0",
                "remove version",
            )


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


def _vm_workload(site: Site, name: str, spec: Vm) -> Bundle:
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


def _hint(pool: Shape, key: str) -> Hint | None:
    if "kubevirt.io/" in key and not pool.runs_vms:
        return Hint("does not run VMs", "set vms: true on a pool with virtualization")
    return None


def _inspect(vm: Json, path: str) -> Iterator[Finding]:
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


def _review(site: Site, landing: Landing) -> Iterator[Finding]:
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


def _smoke_test(site: Site, pool: Shape, devices: Mapping[str, int], namespace: str) -> Iterator[Json]:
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


ADDON = Addon(
    "kubevirt",
    _bundle,
    serves=lambda pool: pool.runs_vms,
    reads=lambda obj: group_kind(obj)[0] == "kubevirt.io",
    after=["gpu-operator"],
    workloads={"vm": _vm_workload},
    hint=_hint,
    inspect=_inspect,
    review=_review,
    smoke_test=_smoke_test,
)
