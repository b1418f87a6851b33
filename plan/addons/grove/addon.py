"""How Grove is installed."""

import re
from collections.abc import Sequence
from pathlib import Path

from ....kube.objects import Json, dig, filled, group_kind, merged
from ....kube.taints import tolerating
from ....spec.findings import error, warning
from ....spec.grove import Grove
from ...model.addon import Addon, WorkloadKind
from ...model.bundle import Bundle, Owner, OwnerKind
from ...model.context import PlanContext
from ...model.kinds import CustomKind
from ...model.simulation import SimulatedOperator, Simulation
from ...workloads.namespaces import own_namespace
from ..installs import install_findings, release
from ..nvlink import GROUP
from . import operator, pins
from .admission import admission_faults
from .sets import set_workload

_SET = ("grove.io", "PodCliqueSet")


def _bundle(context: PlanContext, sets: Sequence[Json]) -> Bundle:
    settings, driver = context.stack.addons.grove or Grove(), context.stack.addons.mnnvl
    nvlink = any(map(operator.names_a_group, sets)) or bool(driver and driver.mode != "disabled")
    ours = filled(
        # Without the probe the release is ready before its webhook serves, and the first set is refused.
        config={"network": {"autoMNNVLEnabled": nvlink}, "server": {"healthProbes": {"enable": True}}},
        tolerations=tolerating(context.operator_taints),
    )
    if context.mirror:
        registry = context.image(pins.REGISTRY)
        ours |= {
            "image": {"repository": f"{registry}/grove-operator"},
            "crdInstaller": {"image": {"repository": f"{registry}/grove-install-crds"}},
            "deployment": {
                "env": [{"name": "GROVE_INIT_CONTAINER_IMAGE", "value": f"{registry}/grove-initc"}]
            },
        }
    values = merged(ours, settings.values)
    findings = list(install_findings(context, "grove", settings, pins.CHART))
    if nvlink and not dig(values, "config", "network", "autoMNNVLEnabled"):
        message = "with autoMNNVLEnabled off, Grove rejects every set that uses mnnvl"
        findings.append(
            error("conflicting-settings", "addons.grove.values.config", message, "remove that value")
        )
    if nvlink and re.fullmatch(r"v?0\.1\.0-alpha\.[0-8]\b.*", settings.version or ""):
        message = f"Grove {settings.version} does not read {GROUP}, which came in alpha.9"
        findings.append(error("unsupported-version", "addons.grove.version", message, "remove version"))
    if context.pull_secrets:
        message = "Grove's chart takes no pull secrets"
        findings.append(
            warning("not-mirrored", "addons.grove", message, "let the nodes pull its image without one")
        )
    resources = [
        *own_namespace(context, operator.NAMESPACE),
        release(context, "grove", settings, pins.CHART, "grove", operator.NAMESPACE, values),
    ]
    implied = operator.chart_objects(values, settings.version or pins.CHART.version)
    return Bundle("Grove", "grove", Owner(OwnerKind.ADDON, "grove"), resources, implied, findings=findings)


def _status(pcs: Json, ready: bool) -> Json:
    replicas = pcs["spec"].get("replicas", 0)
    return {"availableReplicas": replicas if ready else 0, "updatedReplicas": replicas}


ADDON = Addon(
    "grove",
    _bundle,
    settings=lambda stack: stack.addons.grove,
    values=operator.VALUES,
    # With NVLink on, the operator exits unless the ComputeDomain CRD is served already.
    after=["mnnvl"],
    reads=lambda obj: group_kind(obj) == _SET,
    implies=lambda pcs: ["mnnvl"] if operator.names_a_group(pcs) else [],
    workloads={"podCliqueSet": WorkloadKind(set_workload)},
    kinds={_SET: CustomKind(operator.SET, operator.set_objects)},
    platforms=pins.platforms,
    inspect=admission_faults,
    simulation=Simulation(
        Path(__file__).with_name("stand-in"),
        operators=[
            SimulatedOperator(
                "grove.io/v1alpha1",
                "PodCliqueSet",
                "podcliquesets",
                "grove-operator-",
                operator.set_objects,
                _status,
            )
        ],
    ),
)
