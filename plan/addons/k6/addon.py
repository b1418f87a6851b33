"""How the k6 operator is installed, and what it would get wrong."""

from collections.abc import Iterator, Sequence

from ....kube.names import version_of
from ....kube.objects import Json, dig, filled, group_kind, merged, name_of
from ....kube.taints import tolerating
from ....spec.findings import Finding, error, listed, warning
from ....spec.k6 import K6
from ....spec.stack import K6_TOKEN
from ...model.addon import Addon, WorkloadKind
from ...model.bundle import Bundle, Owner, OwnerKind
from ...model.context import PlanContext
from ...model.pods import EligiblePools
from ...workloads.namespaces import own_namespace
from ..installs import install_findings, release
from . import operator, pins
from .sandbox import SIMULATION
from .scripts import read_scripts
from .waits import WAITS
from .workloads import run_workload, zone_workload


def _bundle(context: PlanContext, objects: Sequence[Json]) -> Bundle:
    settings = context.stack.addons.k6 or K6()
    registry = f"{context.mirror}/{pins.CONTROLLER.registry}" if context.mirror else None
    image = filled(registry=registry, pullSecrets=context.pull_secret_refs)
    ours = filled(
        namespace={"create": False},
        tolerations=tolerating(context.operator_taints),
        **{"global": filled(image=image)},
    )
    values = merged(ours, settings.values)
    findings = list(install_findings(context, "k6", settings, pins.CHART))
    if version_of(settings.version or pins.CHART.version) < (4, 3) and any(
        dig(obj, "spec", "podTemplate") for obj in objects
    ):
        message = (
            f"a load zone's tolerations and security context need the chart 4.3.0, not {settings.version}"
        )
        findings.append(error("unsupported-version", "addons.k6.version", message, "remove version"))
    for key in ("nodeSelector", "tolerations", "affinity"):
        if dig(values, "manager", key) is not None:
            findings.append(
                error(
                    "unknown-key",
                    f"addons.k6.values.manager.{key}",
                    f"the chart's schema refuses manager.{key}",
                    f"move it to the top level: values.{key}",
                )
            )
    resources = [
        *own_namespace(context, operator.NAMESPACE),
        release(context, "k6", settings, pins.CHART, "k6-operator", operator.NAMESPACE, values),
    ]
    return Bundle(
        "K6Operator",
        "k6",
        Owner(OwnerKind.ADDON, "k6"),
        resources,
        operator.chart_objects(values),
        findings=findings,
    )


def _is_k6(obj: Json) -> bool:
    return group_kind(obj)[0] == "k6.io"


def _inspect(obj: Json, path: str) -> Iterator[Finding]:
    if obj["kind"] == "TestRun":
        yield from _run_faults(obj, path)
    if obj["kind"] == "PrivateLoadZone":
        yield from _zone_faults(obj, path)


def _run_faults(run: Json, path: str) -> Iterator[Finding]:
    name = name_of(run)
    if not name[0].isalpha() or "." in name:
        message = (
            f"the names of the test run's Services start with {name}, "
            "so that needs a leading letter and no dot"
        )
        yield error("invalid-value", path, message, "rename it")
    if run["spec"].get("separate") and dig(run, "spec", "runner", "affinity"):
        message = f"TestRun {name}: with separate, the operator drops the runners' own affinity"
        yield warning(
            "unused-setting", path, message, "use runner.nodeSelector, or write the anti-affinity yourself"
        )


def _zone_faults(obj: Json, path: str) -> Iterator[Finding]:
    spec, title = obj["spec"], f"PrivateLoadZone {name_of(obj)}"
    misplaced = {
        "tolerations": "podTemplate.spec.tolerations",
        "podTemplate.spec.nodeSelector": "nodeSelector",
        "podTemplate.spec.affinity": "nodeSelector",
    }
    for key, instead in misplaced.items():
        if dig(spec, *key.split(".")):
            yield error(
                "invalid-manifest", path, f"{title}: the operator has no spec.{key}", f"use spec.{instead}"
            )
    if not {"cpu", "memory"} <= dig(spec, "resources", "limits", default={}).keys():
        yield error(
            "invalid-manifest",
            path,
            f"{title} needs both a cpu and a memory limit",
            "add them to spec.resources.limits",
        )


def _review(context: PlanContext, eligible: EligiblePools) -> Iterator[Finding]:
    spot = [name for name in eligible.pools if context.pools[name].spec.spot]
    if spot and _is_k6(eligible.planned.written) and eligible.pod.labels.get("runner"):
        message = (
            "k6 never replaces a lost runner, "
            f"and {eligible.pod.name} can land on the spot pool {listed(spot)}"
        )
        yield warning("spot-eviction", eligible.planned.subject, message, "use a pool that is not spot")


ADDON = Addon(
    "k6",
    _bundle,
    settings=lambda stack: stack.addons.k6,
    values=operator.VALUES,
    secrets={
        K6_TOKEN: warning(
            "unused-setting", K6_TOKEN, f"no load zone uses {K6_TOKEN}", "remove it, or a zone's tokenSecret"
        )
    },
    reads=_is_k6,
    workloads={
        "k6TestRun": WorkloadKind(run_workload, read_scripts),
        "k6LoadZone": WorkloadKind(zone_workload),
    },
    kinds=operator.KINDS,
    platforms=pins.platforms,
    inspect=_inspect,
    review=_review,
    waits=WAITS,
    removal="the CRDs of k6.io, and so every test run and load zone",
    simulation=SIMULATION,
)
