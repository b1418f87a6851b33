"""NVIDIA's DRA driver, which gives each node on an NVLink fabric its one channel."""

from collections.abc import Iterator, Mapping, Sequence

from ....kube.names import version_of
from ....kube.objects import Json, dig, filled, group_kind, merged, required_nodes
from ....kube.taints import tolerating
from ....spec.findings import Finding, error, unchecked, warning
from ....spec.mnnvl import Mnnvl
from ....spec.variants import CONTAINER
from ....spec.workload import Container
from ...model.addon import Addon
from ...model.bundle import Bundle, Chain, Hint, Owner, OwnerKind, Resource, Step, submitted
from ...model.context import PlanContext
from ...model.kinds import CustomKind
from ...model.pods import EligiblePools
from ...model.pool import ResolvedPool, tolerations_for
from ...workloads.namespaces import own_namespace
from ...workloads.pod_specs import SHELL, smoke_job
from ..gpus import gpu_driver
from ..installs import install_findings, release
from ..labels import GPU_CLIQUE
from ..nvlink import CLAIM
from . import operator, pins
from .domains import domain_resource, join_domain
from .sandbox import SIMULATION

_DOMAIN_KIND = ("resource.nvidia.com", "ComputeDomain")
_OLDEST = (1, 34, 2)
_NODES_IN_A_RACK = 18
_CHANNEL_DEVICE = "/dev/nvidia-caps-imex-channels/channel0"


def _bundle(context: PlanContext, _: Sequence[Json]) -> Bundle:
    settings = context.stack.addons.mnnvl or Mnnvl()
    pools = [pool for pool in context.pools.values() if pool.hardware.nvlink and pool.variant is CONTAINER]
    on_fabric = required_nodes([{"key": GPU_CLIQUE, "operator": "Exists"}])
    ours = filled(
        # The GPU Operator's plugin advertises the GPUs; with both on, the chart refuses to render.
        resources={"gpus": {"enabled": False}},
        nvidiaDriverRoot="/run/nvidia/driver" if gpu_driver(context) == "operator" else "/",
        resourceApiVersion="resource.k8s.io/v1",
        controller={
            "tolerations": tolerating(context.operator_taints, operator.DEFAULTS["controller"]["tolerations"])
        },
        # A node off the fabric would offer a channel too, and its pods would start without the device.
        kubeletPlugin={
            "tolerations": tolerations_for(pools, operator.DEFAULTS["kubeletPlugin"]["tolerations"]),
            "affinity": on_fabric,
        },
        image={"repository": context.image(pins.REPOSITORY)} if context.mirror else None,
        imagePullSecrets=context.pull_secret_refs,
    )
    values = merged(ours, settings.values)
    return Bundle(
        "Mnnvl",
        "mnnvl",
        Owner(OwnerKind.ADDON, "mnnvl"),
        [
            *own_namespace(context, operator.NAMESPACE, privileged=True),
            release(context, "mnnvl", settings, pins.CHART, operator.NAMESPACE, operator.NAMESPACE, values),
        ],
        list(operator.chart_objects(values, settings.version or pins.CHART.version)),
        [Chain(pool.name, [Step(operator.PLUGIN)], {operator.CHANNEL: 1}) for pool in pools],
        provides=operator.device_classes(values),
        findings=[
            *install_findings(context, "mnnvl", settings, pins.CHART),
            *_faults(context, pools, values),
        ],
    )


def _faults(context: PlanContext, pools: Sequence[ResolvedPool], values: Json) -> Iterator[Finding]:
    versions = {f"{p.path}.kubernetesVersion": p.version for p in pools if p.spec.kubernetes_version}
    for path, text in (
        {"cluster.kubernetesVersion": context.stack.cluster.kubernetes_version} | versions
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


def _hint(pool: ResolvedPool, key: str) -> Hint | None:
    if key not in (operator.CHANNEL, GPU_CLIQUE):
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
        if key == operator.CHANNEL
        else None
    )


def _review(context: PlanContext, eligible: EligiblePools) -> Iterator[Finding]:
    pod = eligible.pod
    if operator.CHANNEL in pod.requests and pod.replicas > _NODES_IN_A_RACK:
        message = (
            f"{pod.name} needs {pod.replicas} nodes in one NVLink clique, "
            f"and an NVL72 rack has {_NODES_IN_A_RACK}"
        )
        yield warning(
            "nvlink-domain-size",
            eligible.planned.subject,
            message,
            "use fewer replicas, unless your fabric is larger",
        )


def _smoke_test(
    context: PlanContext, pool: ResolvedPool, devices: Mapping[str, int], namespace: str
) -> Iterator[Resource]:
    if operator.CHANNEL in devices:
        job = smoke_job(
            context,
            pool,
            "channel",
            namespace,
            Container(image=SHELL, command=["test", "-c", _CHANNEL_DEVICE]),
        )
        pod, domain = job["spec"]["template"]["spec"], job["metadata"]["name"]
        pod["resourceClaims"] = [{"name": CLAIM, "resourceClaimTemplateName": domain}]
        pod["containers"][0]["resources"] = {"claims": [{"name": CLAIM}]}
        yield from (domain_resource(domain, namespace), submitted(job))


ADDON = Addon(
    "mnnvl",
    _bundle,
    settings=lambda stack: stack.addons.mnnvl,
    values=operator.VALUES,
    after=["gpu-operator"],
    reads=lambda obj: group_kind(obj) == _DOMAIN_KIND,
    hint=_hint,
    smoke_test=_smoke_test,
    enrol=join_domain,
    kinds={_DOMAIN_KIND: CustomKind(operator.DOMAIN_SHAPE, operator.claim_templates)},
    platforms=pins.platforms,
    review=_review,
    slices={operator.DRIVER: operator.CHANNEL},
    simulation=SIMULATION,
)
