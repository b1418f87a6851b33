"""KubeVirt: its operator, and the one resource that configures it."""

from collections.abc import Iterator, Sequence

from ..kube.names import OS, version_of
from ..kube.objects import Json, controller, digest, filled, group_kind, manifest
from ..kube.taints import tolerating
from ..spec.findings import Finding, error, warning
from . import host_devices, labels, pins
from .addon import Addon
from .bundle import Bundle, Chain, Hint, Step, check, submitted
from .host_devices import GATE, settings_of
from .installs import install_findings, pull_secret, remote_manifest
from .operators import kubevirt as operator
from .operators.pods import modelled_pod, requests
from .shapes import Shape
from .site import Site, tolerations_for
from .vms import inspect_vm, review_vm, smoke_vm, vm_workload
from .workloads import annotated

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


def _hint(pool: Shape, key: str) -> Hint | None:
    if "kubevirt.io/" not in key or pool.runs_vms:
        return None
    cause = (
        "is MSHV, and so has no /dev/kvm for VMs" if pool.spec.hypervisor == "mshv" else "does not run VMs"
    )
    return Hint(cause, "set vms: true on a pool with virtualization")


ADDON = Addon(
    "kubevirt",
    _bundle,
    serves=lambda pool: pool.runs_vms,
    reads=lambda obj: group_kind(obj)[0] == "kubevirt.io",
    after=["gpu-operator"],
    removal="every KubeVirt VM",
    workloads={"vm": vm_workload},
    hint=_hint,
    inspect=inspect_vm,
    review=review_vm,
    smoke_test=smoke_vm,
)
