"""Every kind of workload: the built-in ones, and those that add-ons bring."""

from collections.abc import Iterable

from ..model.addon import Addon, WorkloadKind
from .built_in import pod_workload
from .charts import chart_workload, read_chart
from .manifests import manifests_workload, read_objects


def workload_kinds(addons: Iterable[Addon]) -> dict[str, WorkloadKind]:
    return {
        **dict.fromkeys(("deployment", "job", "cronJob"), WorkloadKind(pod_workload)),
        "manifests": WorkloadKind(manifests_workload, read_objects),
        "helm": WorkloadKind(chart_workload, render=read_chart),
        **{name: kind for addon in addons for name, kind in addon.workloads.items()},
    }
