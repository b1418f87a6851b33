"""The NVIDIA GPU Operator, and the chain from discovery to an advertised GPU."""

from collections.abc import Iterator, Mapping, Sequence

from ..kube.objects import Json, dig, digest, merged
from ..placement.selectors import AT_RUN_TIME
from ..spec.findings import warning
from ..spec.gpu_operator import CONTAINER, PASSTHROUGH
from ..spec.workload import Container
from . import labels, pins
from .addon import Addon
from .bundle import Bundle, Chain, Hint, Step, check
from .gpu_rules import gpu_findings
from .gpu_values import chart_values, gpu_pools, manages_mdevs, settings_of
from .host_devices import kubevirt_creates_mdevs
from .installs import install_findings, own_namespace, release
from .operators import gpu_operator as operator
from .pod_specs import smoke_job
from .shapes import Shape
from .site import Site

_KEY = "gpuOperator"
_FEATURES = (
    *(
        f"gpu.{name}"
        for name in (
            "product",
            "memory",
            "count",
            "family",
            "machine",
            "replicas",
            "compute.major",
            "compute.minor",
        )
    ),
    *(f"cuda.{part}.{name}" for part in ("driver", "runtime") for name in ("major", "minor")),
    "mig.capable",
    "mig.strategy",
)
_NO_CREATOR = Hint("has nothing that creates its vGPUs", f"set addons.{_KEY}.vgpuDeviceManager.enabled: true")


def _bundle(site: Site, _: Sequence[Json]) -> Bundle:
    settings, values, pools = settings_of(site), chart_values(site), gpu_pools(site)
    chains = [_chain(site, pool, values) for pool in pools if not pool.by_sriov]
    chains += [Chain(pool.name, _steps(pool, values), {}) for pool in pools if pool.by_sriov]
    resources = [
        *own_namespace(site, operator.NAMESPACE, privileged=True),
        release(site, settings, pins.GPU_OPERATOR, "gpu-operator", operator.NAMESPACE, values),
    ]
    # The policy is never ready while a vGPU node has no mdev, and KubeVirt comes after this.
    if not any(pool.vgpu and (pool.by_sriov or not manages_mdevs(site)) for pool in pools):
        resources.append(check("gpu-operator-ready", "cluster_policy", minutes=30, revision=digest(values)))
    own_version = {"version": settings.version} if settings.version else {}
    tagged = merged(dict.fromkeys(("operator", "validator"), own_version), values)
    stalled = [
        warning(
            "device-unavailable",
            f"pools.{chain.pool}.gpu",
            f"{chain.pool} {chain.blocked.cause}",
            chain.blocked.fix,
        )
        for chain in chains
        if chain.blocked
    ]
    findings = [
        *install_findings(site, _KEY, settings, pins.GPU_OPERATOR),
        *gpu_findings(site, values),
        *stalled,
    ]
    return Bundle(
        "GpuOperator",
        "gpu-operator",
        f"addons.{_KEY}",
        resources,
        list(operator.chart_objects(tagged)),
        chains,
        findings=findings,
    )


def _steps(pool: Shape, values: Json) -> list[Step]:
    assert pool.hardware.card
    operands = operator.operands_on(values, pool.marks, pool.hardware.card)
    found = dict.fromkeys(
        (operator.PCI_PRESENT, operator.PRESENT, *(operand.label for operand in operands)), "true"
    )
    features = {f"nvidia.com/{feature}": AT_RUN_TIME for feature in _FEATURES}
    features |= {labels.GPU_CLIQUE: AT_RUN_TIME} if pool.hardware.nvlink else {}
    discovery = operator.NFD_WORKER if dig(values, "nfd", "enabled", default=True) else ""
    return [Step(discovery, found), *(Step(o.daemon, features if o.key == "gfd" else {}) for o in operands)]


def _chain(site: Site, pool: Shape, values: Json) -> Chain:
    card, cards = pool.hardware.card, pool.hardware.cards
    assert card
    if pool.variant is CONTAINER:
        configs = dig(values, "devicePlugin", "config", "data", default={})
        devices = operator.pod_devices(values, configs, pool.marks, card, cards)
        needed = ["devicePlugin", *["migManager"] * bool(pool.spec.gpu.mig and card.mig)]
    elif pool.variant is PASSTHROUGH:
        devices, needed = {card.resource: cards}, ["vfioManager", "sandboxDevicePlugin"]
    else:
        devices = {pool.vgpu.resource: pool.vgpu.per_gpu * cards} if pool.vgpu else {}
        needed = ["vgpuManager", "sandboxDevicePlugin"]

    blocked = None
    if off := [key for key in needed if not dig(values, key, "enabled", default=True)]:
        blocked = Hint(
            f"advertises no GPUs, since {off[0]} is switched off",
            f"remove {off[0]}.enabled from addons.{_KEY}.values",
        )
    elif pool.marks.get(operator.OPT_OUT) == "false":
        blocked = Hint(f"opts out of the GPU Operator with {operator.OPT_OUT}=false", "remove that label")
    elif pool.vgpu and not manages_mdevs(site):
        # If KubeVirt creates them, its own chain advertises them.
        devices, blocked = ({}, None) if kubevirt_creates_mdevs(site) else (devices, _NO_CREATOR)
    return Chain(pool.name, _steps(pool, values), devices, blocked)


def _hint(pool: Shape, key: str) -> Hint | None:
    if not key.startswith("nvidia.com/") or key == labels.GPU_CLIQUE:
        return None
    if not pool.hardware.card:
        return Hint("has no NVIDIA GPU", "add a pool with GPUs")
    if not pool.variant:
        return Hint(
            f"has GPUs, but addons.{_KEY} is disabled",
            "set its mode to managed, or to external if someone else installs it",
        )
    # Devices for VMs are named after the card, in capitals or hex.
    for_pods = key.removeprefix("nvidia.com/")[:1].islower()
    if for_pods and pool.variant.for_vms:
        return Hint(
            f"has the variant {pool.variant.name}, which {pool.variant.purpose}",
            f"set {pool.path}.gpu.variant: {CONTAINER.name}",
        )
    if not for_pods and not pool.variant.for_vms:
        return Hint(
            f"has the variant {CONTAINER.name}, which {CONTAINER.purpose}",
            f"set {pool.path}.gpu.variant: {PASSTHROUGH.name}",
        )
    return None


def _smoke_test(site: Site, pool: Shape, devices: Mapping[str, int], namespace: str) -> Iterator[Json]:
    device = next((name for name in devices if name.startswith("nvidia.com/")), None)
    if pool.variant is CONTAINER and device:
        yield smoke_job(
            site,
            pool,
            "cuda",
            namespace,
            Container(image=pins.CUDA_SMOKE, command=["vectorAdd"], resources={device: "1"}),
        )


ADDON = Addon(
    _KEY,
    _bundle,
    values=operator.VALUES,
    serves=lambda pool: pool.variant,
    hint=_hint,
    smoke_test=_smoke_test,
)
