"""What must hold of GPU pools and the GPU Operator's settings."""

from collections.abc import Iterator
from dataclasses import replace

from ....hardware.gpus import Gpu
from ....kube.names import did_you_mean
from ....kube.objects import Json, containers_of, dig
from ....kube.quantity import UNIT
from ....placement.requests import requests_of
from ....spec.findings import Finding, error, listed, unchecked, warning
from ....spec.variants import CONTAINER, PASSTHROUGH, VARIANTS, VGPU
from ...model.context import PlanContext
from ...model.labels import GPU
from ...model.pods import EligiblePools
from ...model.pool import ResolvedPool
from ..gpus import by_sriov, gpu_pools, manages_mdevs, operator_settings, variants_in_use, vgpu_of
from .drivers import driver_findings
from .operator import SECTIONS, variant_on
from .values import chart_values, sharing_of

_PATH = "addons.gpuOperator"
_POOL_KEYS = {CONTAINER: ("mig", "time_slices"), VGPU: ("vgpu_profile", "vgpu_mechanism")}
_OPERATOR_KEYS = {CONTAINER: ("driver", "mig_strategy"), VGPU: ("vgpu_manager", "vgpu_device_manager")}


def unused_gpu_settings(context: PlanContext) -> Iterator[Finding]:
    """These hold whether or not the operator is installed."""
    for pool in context.pools.values():
        spec, path = pool.spec.gpu, f"{pool.path}.gpu"
        if pool.variant:
            for variant, fields in _POOL_KEYS.items():
                if variant is pool.variant:
                    continue
                for key in spec.was_set(*fields):
                    message = (
                        f"{key} is for the {variant.name} variant, and {pool.name} is {pool.variant.name}"
                    )
                    yield warning(
                        "unused-setting",
                        f"{path}.{key}",
                        message,
                        f"remove it, or set variant: {variant.name}",
                    )
        elif keys := spec.was_set(*type(spec).model_fields):
            if pool.hardware.card:
                yield warning(
                    "unused-setting",
                    path,
                    f"the GPU Operator is disabled, so nothing applies {listed(keys)}",
                    "remove gpu",
                )
            else:
                message = (
                    f"{pool.name} sets gpu.{keys[0]}, but {pool.size_name or 'its machine'} has no NVIDIA GPU"
                )
                yield error(
                    "conflicting-settings", path, message, "use a GPU size or machine.gpus, or remove gpu"
                )


def gpu_findings(context: PlanContext, values: Json) -> Iterator[Finding]:
    settings, variants, pools = operator_settings(context), variants_in_use(context), gpu_pools(context)
    if (
        not settings.variant
        and not context.cloud.virtual_gpus
        and (unset := [p.name for p in pools if not p.spec.gpu.variant])
    ):
        message = (
            f"no variant is set, so {listed(unset)} gets {PASSTHROUGH.name}, "
            f"which {PASSTHROUGH.purpose} and unbinds their driver"
        )
        yield warning(
            "implicit-variant", f"{_PATH}.variant", message, f"set variant to {listed(VARIANTS, last='or')}"
        )
    for variant, fields in _OPERATOR_KEYS.items():
        if variant in variants:
            continue
        for key in settings.was_set(*fields):
            message = (
                f"{key} is for the {variant.name} variant, "
                f"and the pools use {listed(sorted(v.name for v in variants))}"
            )
            yield warning("unused-setting", f"{_PATH}.{key}", message, "remove it")
    if (
        VGPU in variants
        and settings.mode == "managed"
        and not all(dig(values, "vgpuManager", key) for key in ("repository", "version"))
    ):
        message = (
            "the vgpu variant needs vgpuManager.repository and vgpuManager.version: "
            "NVIDIA's host driver is licensed, and has no public image"
        )
        yield error("missing-key", f"{_PATH}.vgpuManager", message, "build the image, and name it here")
    shared = [pool for pool in pools if pool.variant is VGPU]
    if shared and manages_mdevs(context) and all(map(by_sriov, shared)):
        message = (
            "the vGPU device manager makes only mdevs, so with every vGPU pool on SR-IOV it is never ready"
        )
        yield error("vgpu-creation", f"{_PATH}.vgpuDeviceManager", message, "remove enabled: true")
    yield from _ignored_values(values)
    if CONTAINER in variants:
        yield from driver_findings(context, values)
    if not dig(values, "nfd", "enabled", default=True):
        message = "node-feature-discovery is off in this release, so yours must run on every GPU pool"
        yield unchecked(
            "not-modelled",
            f"{_PATH}.values.nfd",
            message,
            "`hardpoint verify` shows whether the GPUs were found",
        )
    for pool in pools:
        assert pool.variant and pool.hardware.card
        if (treated := variant_on(values, pool.marks)) is not pool.variant:
            message = (
                f"with these sandboxWorkloads values, the operator treats {pool.name} as {treated.name}, "
                f"not {pool.variant.name}"
            )
            yield error(
                "conflicting-settings",
                f"{_PATH}.values.sandboxWorkloads",
                message,
                "remove them, and set the variant instead",
            )
        yield from (_for_vms if pool.variant.for_vms else _for_pods)(
            context, pool, pool.hardware.card, values
        )


def _ignored_values(values: Json) -> Iterator[Finding]:
    """The chart has no schema, so what it does not read vanishes."""
    for key in sorted(values.keys() - SECTIONS):
        fix = did_you_mean(key, SECTIONS, "remove it", 1)
        yield warning("unused-setting", f"{_PATH}.values.{key}", f"the chart does not read {key}", fix)
    for key in (
        "daemonsets.nodeSelector",
        "driver.tolerations",
        "devicePlugin.tolerations",
        "operator.defaultRuntime",
    ):
        if dig(values, *key.split(".")) is not None:
            yield warning(
                "unused-setting",
                f"{_PATH}.values.{key}",
                f"the chart does not read {key}",
                "remove it; pools' taints are tolerated already",
            )
    if dig(values, "migManager", "config", "default") not in (None, "", "all-disabled"):
        yield error(
            "invalid-value",
            f"{_PATH}.values.migManager",
            "migManager.config.default takes only all-disabled",
            "set gpu.mig on the pool",
        )
    sharing = dig(values, "devicePlugin", "config", default={})
    if sharing.get("create") and not (sharing.get("name") and sharing.get("data")):
        yield error(
            "invalid-value",
            f"{_PATH}.values.devicePlugin",
            "devicePlugin.config.create needs name and data",
            "set gpu.timeSlices on the pool",
        )


def _for_pods(context: PlanContext, pool: ResolvedPool, card: Gpu, values: Json) -> Iterator[Finding]:
    spec, path = pool.spec.gpu, f"{pool.path}.gpu"
    layouts = card.mig_layouts()
    if spec.mig in (None, "all-disabled"):
        return
    if pool.spec.autoscale and dig(values, "mig", "strategy") == "mixed":
        message = (
            f"the autoscaler counts a GPU node without {GPU} as unready, and enough of those halt all scaling"
        )
        yield warning(
            "autoscaler-stalls", f"{path}.mig", message, "use the single strategy, or give the pool a count"
        )
    if not card.mig:
        yield error(
            "gpu-profile",
            f"{path}.mig",
            f"the {card.model} has no MIG",
            "remove mig; timeSlices shares any GPU",
        )
    elif not layouts:
        yield warning(
            "unknown-fact",
            f"{path}.mig",
            f"the MIG layouts of the {card.model} are not known, so each counts as one GPU",
            "state the slices under devices",
        )
    elif spec.mig not in layouts:
        yield error(
            "gpu-profile",
            f"{path}.mig",
            f"the {card.model} has no MIG layout {spec.mig}",
            f"use {listed(layouts, 10, 'or')}",
        )
    elif len(layouts[spec.mig]) > 1 and dig(values, "mig", "strategy") != "mixed":
        yield error(
            "gpu-profile",
            f"{path}.mig",
            f"{spec.mig} mixes profiles, which the single strategy cannot advertise",
            f"set {_PATH}.migStrategy: mixed",
        )


def _for_vms(context: PlanContext, pool: ResolvedPool, card: Gpu, values: Json) -> Iterator[Finding]:
    spec, path = pool.spec.gpu, f"{pool.path}.gpu"
    if spec.host_driver:
        message = f"a host driver keeps {pool.name}'s GPUs from being passed through to VMs"
        yield error(
            "gpu-driver",
            f"{path}.hostDriver",
            message,
            "remove the driver from the nodes, or set variant: container",
        )
    if pool.hardware.arch == "arm64":
        yield warning("unknown-fact", path, "KubeVirt lists GPUs on arm64 as unverified", "try one VM first")
    if pool.variant is not VGPU:
        return
    if not (vgpu := vgpu_of(pool)):
        profiles = card.vgpu_profiles()
        fix = (
            did_you_mean(spec.vgpu_profile or "", profiles, f"use {listed(profiles, 20, 'or')}")
            if profiles
            else "use another variant"
        )
        yield error(
            "gpu-profile",
            f"{path}.vgpuProfile",
            f"the {card.model} has no known vGPU profile {spec.vgpu_profile or ''}".rstrip(),
            fix,
        )
    elif by_sriov(pool):
        message = (
            "nothing in the operator creates SR-IOV vGPUs: "
            f"each host must set current_vgpu_type to {vgpu.name} at boot"
        )
        yield warning(
            "vgpu-creation", f"{path}.vgpuMechanism", message, "`up` waits until the nodes advertise them"
        )
    elif not vgpu.confirmed:
        message = f"it is unconfirmed that the driver calls this profile {vgpu.mdev_name}"
        yield warning(
            "unknown-fact",
            f"{path}.vgpuProfile",
            message,
            f"write NVIDIA_{vgpu.name} or GRID_{vgpu.name}, as `mdevctl types` shows",
        )


def sharing_faults(context: PlanContext, eligible: EligiblePools) -> Iterator[Finding]:
    """The scheduler binds such a pod, and then the device plugin turns it away."""
    # It is each container's request that the plugin judges.
    most = {
        name
        for container in containers_of(eligible.pod.spec)
        for name, amount in requests_of(container).items()
        if name.startswith("nvidia.com/") and amount > UNIT
    }
    values = chart_values(context) if most and operator_settings(context).values else {}
    for pool in (context.pools[name] for name in eligible.pools if values):
        for scheme, config in sharing_of(values, pool).items():
            shared = {entry["name"] for entry in config.get("resources", ())}
            if (scheme == "mps" or config.get("failRequestsGreaterThanOne")) and any(
                name.removesuffix(".shared") in shared for name in most
            ):
                message = (
                    f"{eligible.pod.name} asks for more than one share of a GPU, "
                    f"which {scheme} on {pool.name} refuses"
                )
                finding = error(
                    "gpu-sharing",
                    eligible.planned.subject,
                    message,
                    "ask for 1, or use a pool that is not shared",
                )
                yield finding if len(eligible.pools) == 1 else replace(finding, severity="warning")
