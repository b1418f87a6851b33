"""NVIDIA's DRA driver, which gives each node on an NVLink fabric its one channel."""

from collections.abc import Iterator, Mapping, Sequence

from ..kube.names import version_of
from ..kube.objects import Json, dig, filled, group_kind, merged, required_nodes
from ..kube.taints import tolerating
from ..spec import Mnnvl
from ..spec.findings import Finding, error, unchecked, warning
from ..spec.gpu_operator import CONTAINER
from ..spec.workload import Container
from . import labels, pins
from .addon import Addon
from .bundle import Bundle, Chain, Hint, Step
from .demands import Landing
from .installs import install_findings, own_namespace, release
from .operators import grove
from .operators import mnnvl as driver
from .pod_specs import smoke_job
from .shapes import Shape
from .site import Site, tolerations_for

_OLDEST = (1, 34, 2)
_NODES_IN_A_RACK = 18
_CHANNEL_DEVICE = "/dev/nvidia-caps-imex-channels/channel0"


def _bundle(site: Site, _: Sequence[Json]) -> Bundle:
    settings = site.stack.addons.mnnvl or Mnnvl()
    pools = [pool for pool in site.pools.values() if pool.hardware.nvlink and pool.variant is CONTAINER]
    on_fabric = required_nodes([{"key": labels.GPU_CLIQUE, "operator": "Exists"}])
    ours = filled(
        # The GPU Operator's plugin advertises the GPUs; with both on, the chart refuses to render.
        resources={"gpus": {"enabled": False}},
        nvidiaDriverRoot="/run/nvidia/driver" if site.gpu_driver == "operator" else "/",
        resourceApiVersion="resource.k8s.io/v1",
        controller={
            "tolerations": tolerating(site.operator_taints, driver.DEFAULTS["controller"]["tolerations"])
        },
        # A node off the fabric would offer a channel too, and its pods would start without the device.
        kubeletPlugin={
            "tolerations": tolerations_for(pools, driver.DEFAULTS["kubeletPlugin"]["tolerations"]),
            "affinity": on_fabric,
        },
        image={"repository": site.image(pins.DRA_DRIVER_REPOSITORY)} if site.mirror else None,
        imagePullSecrets=site.pull_secret_refs,
    )
    values = merged(ours, settings.values)
    return Bundle(
        "Mnnvl",
        "mnnvl",
        "addons.mnnvl",
        [
            *own_namespace(site, driver.NAMESPACE, privileged=True),
            release(site, settings, pins.DRA_DRIVER, driver.NAMESPACE, driver.NAMESPACE, values),
        ],
        list(driver.chart_objects(values, settings.version or pins.DRA_DRIVER.version)),
        [Chain(pool.name, [Step(driver.PLUGIN)], {driver.CHANNEL: 1}) for pool in pools],
        findings=[*install_findings(site, "mnnvl", settings, pins.DRA_DRIVER), *_faults(site, pools, values)],
    )


def _faults(site: Site, pools: Sequence[Shape], values: Json) -> Iterator[Finding]:
    versions = {f"{p.path}.kubernetesVersion": p.version for p in pools if p.spec.kubernetes_version}
    for path, text in (
        {"cluster.kubernetesVersion": site.stack.cluster.kubernetes_version} | versions
    ).items():
        version, message = (
            version_of(text),
            f"multi-node NVLink (mnnvl) needs Kubernetes 1.34.2 or later, and this is {text}",
        )
        if version == _OLDEST[:2]:
            yield unchecked("not-known-offline", path, message, "make sure of the patch version")
        elif version < _OLDEST:
            yield error("unsupported-version", path, message, "upgrade")
    if dig(values, "resources", "gpus", "enabled") and not values.get("gpuResourcesEnabledOverride"):
        message = "the DRA driver's chart refuses to advertise GPUs beside the device plugin"
        yield error(
            "conflicting-settings", "addons.mnnvl.values.resources", message, "remove resources.gpus.enabled"
        )


def _reads(obj: Json) -> bool:
    if group_kind(obj) == ("grove.io", "PodCliqueSet"):
        return grove.names_a_group(obj)
    return group_kind(obj) == ("resource.nvidia.com", "ComputeDomain")


def _hint(pool: Shape, key: str) -> Hint | None:
    if key not in (driver.CHANNEL, labels.GPU_CLIQUE):
        return None
    if not pool.hardware.nvlink:
        return Hint(
            "is on no multi-node NVLink fabric",
            "use GB200 or GB300 nodes (machine.nvlink: true), or remove mnnvl",
        )
    if pool.variant is not CONTAINER:
        return Hint("does not give its GPUs to pods", f"set {pool.path}.gpu.variant: {CONTAINER.name}")
    return (
        Hint("has no DRA driver to offer its NVLink channel", "add addons.mnnvl: {}")
        if key == driver.CHANNEL
        else None
    )


def _review(site: Site, landing: Landing) -> Iterator[Finding]:
    pod = landing.pod
    if driver.CHANNEL in pod.requests and pod.replicas > _NODES_IN_A_RACK:
        message = (
            f"{pod.name} needs {pod.replicas} nodes in one NVLink clique, "
            f"and an NVL72 rack has {_NODES_IN_A_RACK}"
        )
        yield warning(
            "nvlink-domain-size",
            landing.demand.subject,
            message,
            "use fewer replicas, unless your fabric is larger",
        )


def _smoke_test(site: Site, pool: Shape, devices: Mapping[str, int], namespace: str) -> Iterator[Json]:
    if driver.CHANNEL in devices:
        job = smoke_job(
            site,
            pool,
            "channel",
            namespace,
            Container(image=pins.SHELL, command=["test", "-c", _CHANNEL_DEVICE]),
        )
        pod, domain = job["spec"]["template"]["spec"], job["metadata"]["name"]
        pod["resourceClaims"] = [{"name": driver.CLAIM, "resourceClaimTemplateName": domain}]
        pod["containers"][0]["resources"] = {"claims": [{"name": driver.CLAIM}]}
        yield from (driver.compute_domain(domain, namespace), job)


ADDON = Addon(
    "mnnvl",
    _bundle,
    reads=_reads,
    values=driver.VALUES,
    after=["gpu-operator"],
    hint=_hint,
    review=_review,
    smoke_test=_smoke_test,
)
