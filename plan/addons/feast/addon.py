"""How the Feast operator is installed, and what it would get wrong."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ....kube.images import Image
from ....kube.names import version_of
from ....kube.objects import Json, controller, dig, group_kind, manifest, name_of, namespace_of
from ....kube.taints import tolerating
from ....spec.feast import Feast
from ....spec.findings import Finding, error, warning
from ...model.addon import Addon, WorkloadKind
from ...model.bundle import Bundle, Owner, OwnerKind
from ...model.context import PlanContext
from ...model.kinds import CustomKind, Peers
from ...model.pods import EligiblePools
from ...model.simulation import SimulatedOperator, Simulation
from ...workloads.namespaces import pull_secret
from ..installs import install_findings, manifest_resources, until_fetched
from ..pods import modelled_pod, requests
from . import operator, pins
from .stores import feast_image, kubectl_image, store_workload


def _bundle(context: PlanContext, _: Sequence[Json]) -> Bundle:
    settings = context.stack.addons.feast or Feast()
    pod = modelled_pod(
        feast_image(context, "feast-operator"),
        {
            "tolerations": tolerating(context.operator_taints),
            "env": [{"name": operator.RUNNER, "value": kubectl_image(context)}],
        },
        requests("10m", "64Mi"),
    )
    install = manifest_resources(
        context, "feast", settings, pins.MANIFEST, {operator.RUNNER: kubectl_image(context)}
    )
    return Bundle(
        "FeastOperator",
        "feast",
        Owner(OwnerKind.ADDON, "feast"),
        [*install, *pull_secret(context, operator.NAMESPACE)],
        until_fetched(install, controller("Deployment", operator.MANAGER, operator.NAMESPACE, pod)),
        findings=list(install_findings(context, "feast", settings, pins.MANIFEST)),
    )


def _inspect(store: Json, path: str) -> Iterator[Finding]:
    if dig(store, "spec", "cronJob", "containerConfigs", "nodeSelector"):
        message = "Feast accepts cronJob.containerConfigs.nodeSelector, and never applies it"
        yield error(
            "conflicting-settings",
            path,
            message,
            "remove it; a featureStore workload's pool does place the job",
        )


def _review(context: PlanContext, eligible: EligiblePools) -> Iterator[Finding]:
    if eligible.planned.written["kind"] != "FeatureStore":
        return
    version = context.stack.cluster.kubernetes_version
    for image in eligible.pod.images:
        parsed = Image.parse(image.removeprefix(f"{context.mirror}/"))
        client = version_of(parsed.tag) if parsed.repository == pins.KUBECTL else ()
        if client[1:] and abs(client[1] - version_of(version)[1]) > 1:
            message = f"{image} is more than one minor version from the cluster's {version}"
            yield warning("unsupported-version", eligible.planned.subject, message, "remove cronJob.image")


def _simulated_objects(store: Json, peers: Peers) -> list[Json]:
    account = manifest("v1", "ServiceAccount", f"feast-{name_of(store)}-cronjob", namespace_of(store))
    return [account, *operator.store_objects(store, peers)]


_STORE = CustomKind(
    operator.STORE,
    operator.store_objects,
    pod_specs=lambda _: None,
    tolerates="the Feast operator's pods cannot tolerate",
    keep_off="name a pool",
)
ADDON = Addon(
    "feast",
    _bundle,
    settings=lambda stack: stack.addons.feast,
    reads=lambda obj: group_kind(obj)[0] == "feast.dev",
    workloads={"featureStore": WorkloadKind(store_workload)},
    kinds={("feast.dev", "FeatureStore"): _STORE},
    platforms=pins.platforms,
    inspect=_inspect,
    review=_review,
    removal="the CRD featurestores.feast.dev, and so every feature store",
    simulation=Simulation(
        Path(__file__).with_name("stand-in.yaml"),
        operators=[
            SimulatedOperator(
                "feast.dev/v1",
                "FeatureStore",
                "featurestores",
                "feast-operator-",
                _simulated_objects,
                lambda _, ready: {"phase": "Ready" if ready else "Pending"},
            )
        ],
    ),
)
