"""What `up` waits for, where Pulumi's own idea of ready would report success too soon.

Each check returns what it is still waiting for, or None; and raises Failed if waiting cannot help.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..kube.objects import Json, dig, name_of
from ..plan.operators.mnnvl import CHANNEL, DRIVER
from ..spec.findings import listed
from .client import Cluster, ClusterError
from .nodes import holds, missing_devices, taints_of, with_channels


class Failed(Exception):
    pass


def nodes_with_channels(cluster: Cluster, labels: str = "") -> list[Json]:
    slices = cluster.items("/apis/resource.k8s.io/v1/resourceslices")
    return with_channels(cluster.items("/api/v1/nodes", labels), slices, DRIVER, CHANNEL)


def _access(cluster: Cluster, **_: Any) -> str | None:
    """A new role assignment on Azure can take five minutes to work."""
    cluster.send("GET", "/api/v1/nodes?limit=1")
    return None


def _devices(
    cluster: Cluster, selector: str, devices: Mapping[str, int], taints: Sequence[str], **_: Any
) -> str | None:
    """Nodes that are down, cordoned or tainted by someone else take no pods, and are not waited for."""
    nodes = [
        node
        for node in nodes_with_channels(cluster, selector)
        if holds(node, "Ready") and all(str(taint) in taints for taint in taints_of(node) if taint.blocks)
    ]
    if not nodes:
        return f"no node with {selector} is ready, and free of taints that the stack does not list"
    short = [
        f"{name_of(node)} advertises {count} of {devices[name]} {name}"
        for node in nodes
        for name, count in missing_devices(node, devices).items()
    ]
    return listed(short) or None


def _cluster_policy(cluster: Cluster, **_: Any) -> str | None:
    states = [
        dig(policy, "status", "state") for policy in cluster.items("/apis/nvidia.com/v1/clusterpolicies")
    ]
    return None if "ready" in states else f"the GPU Operator's ClusterPolicy is {listed(states) or 'missing'}"


def _kubevirt(cluster: Cluster, **_: Any) -> str | None:
    """`Available` stays true during an upgrade, so the generation is compared too."""
    for found in cluster.items("/apis/kubevirt.io/v1/kubevirts"):
        current = dig(found, "status", "observedGeneration") == found["metadata"]["generation"]
        settled = (
            holds(found, "Available")
            and holds(found, "Progressing", "False")
            and holds(found, "Degraded", "False")
        )
        phase = dig(found, "status", "phase")
        return (
            None
            if current and settled and phase == "Deployed"
            else f"KubeVirt is still rolling out (phase {phase})"
        )
    return "there is no KubeVirt resource"


def _test_run(cluster: Cluster, namespace: str, run: str, **_: Any) -> str | None:
    """The stage is `finished` even when thresholds failed; only the runners' Jobs tell."""
    found = cluster.get(f"/apis/k6.io/v1alpha1/namespaces/{namespace}/testruns/{run}") or {}
    stage, logs = dig(found, "status", "stage"), f"see `kubectl logs -n {namespace} -l k6_cr={run}`"
    if stage == "error":
        raise Failed(f"the test run {run} could not start; {logs}")
    if stage != "finished":
        return f"the test run {run} is at the stage {stage}"
    jobs = cluster.items(f"/apis/batch/v1/namespaces/{namespace}/jobs", f"k6_cr={run},runner=true")
    runners = [
        job
        for job in jobs
        if any(o["uid"] == found["metadata"]["uid"] for o in job["metadata"].get("ownerReferences", ()))
    ]
    if failed := [name_of(job) for job in runners if dig(job, "status", "failed")]:
        raise Failed(f"the test run {run} failed its thresholds, or crashed, in {listed(failed)}; {logs}")
    return (
        None
        if runners and all(holds(job, "Complete") for job in runners)
        else f"the runners of {run} have not all succeeded"
    )


def _load_zone(cluster: Cluster, namespace: str, zone: str, **_: Any) -> str | None:
    found = cluster.get(f"/apis/k6.io/v1alpha1/namespaces/{namespace}/privateloadzones/{zone}") or {}
    return (
        None
        if holds(found, "PLZRegistered")
        else f"the load zone {zone} is not registered with Grafana Cloud; check its token"
    )


CHECKS: dict[str, Callable[..., str | None]] = {
    "access": _access,
    "cluster_policy": _cluster_policy,
    "devices": _devices,
    "kubevirt": _kubevirt,
    "load_zone": _load_zone,
    "test_run": _test_run,
}


def wait_for(cluster: Cluster, check: str, params: Json, seconds: float) -> None:
    """Raises Failed, with the last thing that it was waiting for."""
    deadline, pause, silent = time.monotonic() + seconds, 0.2, 0
    while True:
        try:
            waiting, silent = CHECKS[check](cluster, **params), 0
        except ClusterError as cause:
            waiting, silent = str(cause), silent + 1
        if waiting is None:
            return
        # An API server that has gone is not worth the whole timeout, unless it is what is awaited.
        if time.monotonic() > deadline or (silent > 15 and check != "access"):
            raise Failed(f"gave up waiting: {waiting}. `hardpoint verify` names the cause")
        time.sleep(pause)
        pause = min(pause * 1.3, 5)
