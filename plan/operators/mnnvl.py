"""Multi-node NVLink: the claim on a channel, and NVIDIA's DRA driver, which serves it.

Sources: kubernetes-sigs/dra-driver-nvidia-gpu v0.4.1; ai-dynamo/grove, `operator/internal/mnnvl/`.
"""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...kube import quantity
from ...kube.objects import Json, containers_of, controller, dig, filled, manifest, merged, required_nodes
from ...kube.schema import Shape
from .. import labels, pins
from .gpu_operator import GPU_TOLERATION, PCI_PRESENT, PRESENT
from .pods import modelled_pod

NAMESPACE = "dra-driver-nvidia-gpu"
PLUGIN = f"{NAMESPACE}-kubelet-plugin"
DRIVER = "compute-domain.nvidia.com"
CHANNEL_CLASS = "compute-domain-default-channel.nvidia.com"
CHANNEL = f"{DRIVER}/channel"
"""A node has one channel, which is claimed, not requested. The proof counts it as a resource of this name."""
CLAIM = "mnnvl-claim"

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"

DEFAULTS: Json = {
    "image": {"repository": pins.DRA_DRIVER_REPOSITORY},
    "controller": {
        "tolerations": [
            *(
                {"key": f"node-role.kubernetes.io/{role}", "operator": "Exists", "effect": "NoSchedule"}
                for role in ("control-plane", "master")
            ),
            {"key": "CriticalAddonsOnly", "operator": "Exists"},
        ]
    },
    "kubeletPlugin": {
        "tolerations": [GPU_TOLERATION],
        "affinity": required_nodes(
            *([{"key": key, "operator": "In", "values": ["true"]}] for key in (PCI_PRESENT, PRESENT))
        ),
    },
}


VALUES: Shape = {"controller": dict, "image": dict, "kubeletPlugin": dict}


def chart_objects(overrides: Json, version: str) -> Iterator[Json]:
    values = merged(DEFAULTS, overrides)
    image = f"{values['image']['repository']}:{values['image'].get('tag') or 'v' + version.removeprefix('v')}"
    if dig(values, "resources", "computeDomains", "enabled", default=True):
        for kind, name, block, container in (
            ("Deployment", f"{NAMESPACE}-controller", values["controller"], "computeDomain"),
            ("DaemonSet", PLUGIN, values["kubeletPlugin"], "computeDomains"),
        ):
            yield controller(
                kind,
                name,
                NAMESPACE,
                modelled_pod(image, block, dig(block, "containers", container, "resources")),
            )


def asks_for_gpu(container: Mapping[str, Any]) -> bool:
    amounts = (dig(container, "resources", side, labels.GPU, default=0) for side in ("limits", "requests"))
    return any(quantity.parse(str(amount)) for amount in amounts)


def inject_mnnvl_claim(pod_spec: Mapping[str, Any], template: str) -> dict[str, Any]:
    """A copy of `pod_spec` whose GPU containers claim a channel from the ResourceClaimTemplate `template`.

    A pod that asks for no `nvidia.com/gpu`, or that lists the claim already, comes back unchanged.
    """
    pod = copy.deepcopy(dict(pod_spec))
    users = [container for container in containers_of(pod) if asks_for_gpu(container)]
    if not users or _lists_claim(pod.get("resourceClaims")):
        return pod
    pod["resourceClaims"] = [
        *(pod.get("resourceClaims") or ()),
        {"name": CLAIM, "resourceClaimTemplateName": template},
    ]
    for resources in (container["resources"] for container in users):
        if not _lists_claim(resources.get("claims")):
            resources["claims"] = [*(resources.get("claims") or ()), {"name": CLAIM}]
    return pod


def _lists_claim(claims: Sequence[Json] | None) -> bool:
    return any(claim.get("name") == CLAIM for claim in claims or ())


def in_one_clique(pod: Json, peers: Mapping[str, str], same: Sequence[str] = ()) -> Json:
    """`pod`, kept on the same NVLink fabric as the pods labelled `peers` that share its `same` labels."""
    affinity = pod.get("affinity") or {}
    on_fabric = {"key": labels.GPU_CLIQUE, "operator": "Exists"}
    terms = dig(affinity, "nodeAffinity", _REQUIRED, "nodeSelectorTerms") or [{}]
    terms = [
        term | {"matchExpressions": [*(term.get("matchExpressions") or ()), on_fabric]} for term in terms
    ]
    together = filled(
        topologyKey=labels.GPU_CLIQUE, labelSelector={"matchLabels": dict(peers)}, matchLabelKeys=list(same)
    )
    added = {
        "nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": terms}},
        "podAffinity": {_REQUIRED: [*dig(affinity, "podAffinity", _REQUIRED, default=()), together]},
    }
    return pod | {"affinity": merged(affinity, added)}


def compute_domain(name: str, namespace: str) -> Json:
    # numNodes is deprecated, but the GPU Operator's copy of the CRD requires it.
    spec = {"numNodes": 0, "channel": {"resourceClaimTemplate": {"name": name}}}
    return manifest("resource.nvidia.com/v1beta1", "ComputeDomain", name, namespace, spec=spec)


def channel_template(domain: Json) -> str | None:
    name: str | None = dig(domain, "spec", "channel", "resourceClaimTemplate", "name")
    return name if domain["kind"] == "ComputeDomain" else None
