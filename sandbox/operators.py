"""Plays the operators: what each makes from its custom resource, and the status that it reports."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..kube.objects import Json, dig, manifest, name_of, namespace_of
from ..live.nodes import holds
from ..plan.operators import Peers, made_from
from ..plan.operators.mnnvl import CHANNEL_CLASS, channel_template


class Operator(NamedTuple):
    api: str
    kind: str
    plural: str
    pod: str
    """It acts only while a pod whose name matches this is running."""
    status: Callable[[Json, bool], Json] | None


def _conditions(obj: Json, **states: bool) -> list[Json]:
    since = obj["metadata"]["creationTimestamp"]
    return [
        {
            "type": kind,
            "status": str(state),
            "reason": "Simulated",
            "message": "",
            "lastTransitionTime": since,
        }
        for kind, state in states.items()
    ]


def _kubevirt(obj: Json, ready: bool) -> Json:
    conditions = _conditions(obj, Available=ready, Progressing=not ready, Degraded=not ready)
    return {
        "phase": "Deployed" if ready else "Deploying",
        "observedGeneration": obj["metadata"]["generation"],
        "conditions": conditions,
    }


def _clique_set(obj: Json, ready: bool) -> Json:
    return {
        "availableReplicas": obj["spec"].get("replicas", 0) * ready,
        "updatedReplicas": obj["spec"].get("replicas", 0),
    }


OPERATORS = (
    Operator(
        "nvidia.com/v1",
        "ClusterPolicy",
        "clusterpolicies",
        r"gpu-operator-[a-z0-9]+-[a-z0-9]+$",
        lambda _, ready: {"state": "ready" if ready else "notReady", "namespace": "gpu-operator"},
    ),
    Operator("kubevirt.io/v1", "KubeVirt", "kubevirts", "virt-operator-", _kubevirt),
    Operator(
        "kubevirt.io/v1",
        "VirtualMachine",
        "virtualmachines",
        "virt-controller-",
        lambda obj, ready: {"ready": ready, "conditions": _conditions(obj, Ready=ready)},
    ),
    Operator(
        "resource.nvidia.com/v1beta1",
        "ComputeDomain",
        "computedomains",
        "dra-driver-nvidia-gpu-controller-",
        None,
    ),
    Operator("grove.io/v1alpha1", "PodCliqueSet", "podcliquesets", "grove-operator-", _clique_set),
    Operator(
        "k6.io/v1alpha1",
        "TestRun",
        "testruns",
        "k6-operator-",
        lambda _, ended: {"stage": "finished" if ended else "started"},
    ),
    Operator(
        "k6.io/v1alpha1",
        "PrivateLoadZone",
        "privateloadzones",
        "k6-operator-",
        lambda obj, _: {"conditions": _conditions(obj, PLZRegistered=True)},
    ),
    Operator(
        "feast.dev/v1",
        "FeatureStore",
        "featurestores",
        "feast-operator-",
        lambda _, ready: {"phase": "Ready" if ready else "Pending"},
    ),
)


def children_of(obj: Json, peers: Peers) -> list[Json]:
    name, namespace = name_of(obj), namespace_of(obj)
    if template := channel_template(obj):
        request = {"name": "channel", "exactly": {"deviceClassName": CHANNEL_CLASS}}
        return [
            manifest(
                "resource.k8s.io/v1",
                "ResourceClaimTemplate",
                template,
                namespace,
                spec={"spec": {"devices": {"requests": [request]}}},
            )
        ]
    if obj["kind"] == "PrivateLoadZone":
        # A zone has pods only while the cloud runs a test in it.
        return []
    account = [manifest("v1", "ServiceAccount", f"feast-{name}-cronjob", namespace)] * (
        obj["kind"] == "FeatureStore"
    )
    return [*account, *(made_from(obj, peers) or ())]


def are_settled(children: Sequence[Json | None]) -> bool:
    """Whether every child is ready or has ended. As with the real k6 operator, a failed Job has ended."""
    return all(child is not None and _is_settled(child) for child in children)


def _is_settled(obj: Json) -> bool:
    status = obj.get("status", {})
    current = status.get("observedGeneration") == obj["metadata"].get("generation")
    match obj["kind"]:
        case "DaemonSet":
            return bool(
                current
                and status["numberReady"]
                == status["desiredNumberScheduled"]
                == status.get("updatedNumberScheduled", 0)
            )
        case "Deployment":
            return bool(current and status.get("readyReplicas", 0) == dig(obj, "spec", "replicas"))
        case "Job":
            return holds(obj, "Complete") or holds(obj, "Failed")
        case "Pod":
            return holds(obj, "Ready")
    return True
