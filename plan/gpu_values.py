"""The GPU Operator's chart values: one release that serves every pool's variant."""

import json

from ..kube.objects import Json, dig, filled, merged
from ..kube.taints import tolerating
from ..spec import GpuOperator
from ..spec.gpu_operator import CONTAINER, PASSTHROUGH, VGPU, Variant
from . import pins
from .labels import GPU
from .operators.gpu_operator import CONTROL_PLANE_TOLERATION, GPU_TOLERATION, NFD
from .shapes import Shape, default_variant, sharing_config
from .site import Site, tolerations_for


def settings_of(site: Site) -> GpuOperator:
    return site.stack.addons.gpu_operator or GpuOperator()


def gpu_pools(site: Site) -> list[Shape]:
    return [pool for pool in site.pools.values() if pool.variant]


def variants_in_use(site: Site) -> set[Variant]:
    """The pools' variants; with no GPU pool yet, that of an operator that the stack names."""
    named = site.stack.addons.gpu_operator
    idle = {default_variant(site.stack)} if named and named.mode != "disabled" else set()
    return {pool.variant for pool in site.pools.values() if pool.variant} or idle


def manages_mdevs(site: Site) -> bool:
    """Whether NVIDIA's device manager is on, by its own key or by a chart value."""
    settings = settings_of(site)
    return bool(
        dig(settings.values, "vgpuDeviceManager", "enabled", default=settings.vgpu_device_manager.enabled)
    )


def chart_values(site: Site) -> Json:
    return merged(
        _components(site), _tolerations(site), _sharing(site), _images(site), settings_of(site).values
    )


def _components(site: Site) -> Json:
    """The union of what the variants need."""
    settings, variants = settings_of(site), variants_in_use(site)
    for_pods, installs_driver = CONTAINER in variants, site.gpu_driver == "operator"
    switches = {
        "driver": for_pods and installs_driver,
        "devicePlugin": for_pods,
        "vfioManager": PASSTHROUGH in variants,
        "vgpuManager": VGPU in variants,
        "vgpuDeviceManager": VGPU in variants and settings.vgpu_device_manager.enabled,
        "sandboxWorkloads": variants != {CONTAINER},
        "ccManager": False,
    }
    values: Json = {key: {"enabled": enabled} for key, enabled in switches.items()}
    if variants != {CONTAINER}:
        # For a GPU node outside every pool, the choice that leaves its driver alone if there is one.
        fallback = next(
            (v for v in (CONTAINER, default_variant(site.stack), PASSTHROUGH) if v in variants), VGPU
        )
        values["sandboxWorkloads"]["defaultWorkload"] = fallback.workload
    if for_pods:
        values |= {"toolkit": {"enabled": installs_driver}, "mig": {"strategy": settings.mig_strategy}}
    if for_pods and not installs_driver:
        values |= (
            {"operator": {"runtimeClass": "nvidia-container-runtime"}}
            if site.on_aks
            else {"cdi": {"enabled": False}}
        )
    if site.on_aks and any(pool.spec.gpu.mig for pool in gpu_pools(site)):
        # A cloud VM cannot reset its GPU, so a new MIG layout needs a reboot.
        values["migManager"] = {"env": [{"name": "WITH_REBOOT", "value": "true"}]}
    if VGPU in variants:
        manager = settings.vgpu_manager
        values["vgpuManager"] |= filled(
            repository=manager.repository and site.image(f"{manager.repository}/").rstrip("/"),
            version=manager.version,
            image=manager.image,
            imagePullSecrets=[*manager.image_pull_secrets, *site.pull_secrets],
        )
    return values


def _tolerations(site: Site) -> Json:
    """Helm replaces lists, so each repeats the chart's default."""
    pools, operator = gpu_pools(site), tolerating(site.operator_taints, [CONTROL_PLANE_TOLERATION])
    return {
        "daemonsets": {"tolerations": tolerations_for(pools, [GPU_TOLERATION])},
        "operator": {"tolerations": operator},
        NFD: {
            "worker": {"tolerations": tolerations_for(pools, [CONTROL_PLANE_TOLERATION, GPU_TOLERATION])},
            "master": {"tolerations": operator},
            "gc": {"tolerations": tolerating(site.operator_taints)},
        },
    }


def _sharing(site: Site) -> Json:
    """One config for each number of time slices. Its name holds that number, since edits restart nothing."""
    shared: dict[int, set[str]] = {}
    for pool in gpu_pools(site):
        if pool.variant is CONTAINER and pool.spec.gpu.time_slices and pool.hardware.card:
            sliced = settings_of(site).mig_strategy == "mixed" and pool.hardware.card.mig_layouts().get(
                pool.spec.gpu.mig or ""
            )
            shared.setdefault(pool.spec.gpu.time_slices, set()).update(
                [f"nvidia.com/mig-{profile}" for profile in sliced] if sliced else [GPU]
            )
    data = {
        sharing_config(replicas): json.dumps(
            {
                "version": "v1",
                "sharing": {
                    "timeSlicing": {
                        "resources": [{"name": name, "replicas": replicas} for name in sorted(names)]
                    }
                },
            }
        )
        for replicas, names in sorted(shared.items())
    }
    return (
        {"devicePlugin": {"config": {"create": True, "name": "device-plugin-config", "data": data}}}
        if data
        else {}
    )


def _images(site: Site) -> Json:
    def repository(image: str) -> str | None:
        return site.image(image).rpartition("/")[0] if site.mirror else None

    values: Json = {}
    for key, image in pins.GPU_OPERATOR_IMAGES.items():
        component, _, part = key.partition(".")
        block = filled(
            repository=repository(image),
            imagePullSecrets=None if part else site.pull_secrets,
        )
        values = merged(values, filled(**{component: filled(**{part: block}) if part else block}))
    discovery = {"repository": site.image(pins.NFD).rpartition(":")[0]} if site.mirror else None
    return values | filled(**{NFD: filled(image=discovery, imagePullSecrets=site.pull_secret_refs)})
