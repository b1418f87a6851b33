"""`after`: workloads that wait for others."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from ...kube.names import did_you_mean
from ...spec.findings import Finding, error
from ...spec.workload import BaseWorkload
from ..model.bundle import Bundle


def in_order(
    workloads: Mapping[str, BaseWorkload], bundles: Sequence[Bundle]
) -> tuple[list[Bundle], list[Finding]]:
    """Each bundle comes after those that it waits for."""
    graph = {name: workload.after for name, workload in workloads.items()}
    faults = [
        error(
            "invalid-value",
            f"workloads.{name}.after",
            f"there is no workload {other}",
            did_you_mean(other, graph, "remove it"),
        )
        for name, others in graph.items()
        for other in others
        if other not in graph
    ]
    try:
        order = list(TopologicalSorter(graph).static_order()) if any(graph.values()) else list(graph)
    except CycleError as cycle:
        names = cycle.args[1][::-1]
        message = f"this is a cycle: {' waits for '.join(names)}"
        return list(bundles), [
            *faults,
            error("invalid-value", f"workloads.{names[0]}.after", message, "remove one after"),
        ]
    by_name = {bundle.owner.name: bundle for bundle in bundles}
    return [
        replace(
            by_name[name],
            after=[*by_name[name].after, *(by_name[other].name for other in graph[name] if other in by_name)],
        )
        for name in order
        if name in by_name
    ], faults
