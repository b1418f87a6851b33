"""Waits for a test's result, and for a load zone's registration."""

from typing import Any

from ....kube.objects import dig, holds, labels_of, name_of
from ....spec.findings import listed
from ...model.waits import Failed, Reader, Wait
from . import operator


def _run_has_passed(cluster: Reader, namespace: str, run: str, **_: Any) -> str | None:
    """The stage is `finished` even when thresholds failed; only the runners' Jobs tell."""
    found = cluster.get(f"/apis/k6.io/v1alpha1/namespaces/{namespace}/testruns/{run}") or {}
    stage, logs = dig(found, "status", "stage"), f"see `kubectl logs -n {namespace} -l k6_cr={run}`"
    if stage == "error":
        raise Failed(
            f"the test run {run} could not start; see `kubectl logs -n {operator.NAMESPACE} "
            f"deploy/{operator.MANAGER}`"
        )
    jobs = [
        job
        for job in cluster.items(f"/apis/batch/v1/namespaces/{namespace}/jobs", f"k6_cr={run}")
        if any(o["uid"] == dig(found, "metadata", "uid") for o in job["metadata"].get("ownerReferences", ()))
    ]
    # A run whose runner or starter has died never leaves its stage.
    if failed := [name_of(job) for job in jobs if dig(job, "status", "failed")]:
        raise Failed(f"the test run {run} failed its thresholds, or crashed, in {listed(failed)}; {logs}")
    if stage != "finished":
        return f"the test run {run} is at the stage {stage}"
    runners = [job for job in jobs if labels_of(job).get("runner")]
    return (
        None
        if runners and all(holds(job, "Complete") for job in runners)
        else f"the runners of {run} have not all succeeded"
    )


def _zone_is_registered(cluster: Reader, namespace: str, zone: str, **_: Any) -> str | None:
    found = cluster.get(f"/apis/k6.io/v1alpha1/namespaces/{namespace}/privateloadzones/{zone}") or {}
    return (
        None
        if holds(found, "PLZRegistered")
        else f"the load zone {zone} is not registered with Grafana Cloud; check its token"
    )


WAITS = dict[str, Wait](load_zone=_zone_is_registered, test_run=_run_has_passed)
