"""The Containerized Data Importer, which fills VMs' disks.

Source: kubevirt/containerized-data-importer v1.66.0, `pkg/operator/resources/` and `config-controller.go`.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ....kube.images import BOTH
from ....kube.names import ARCH, OS
from ....kube.objects import Json, controller, dig, filled, keys_in, manifest
from ....kube.schema import PLACEMENT
from ....kube.taints import tolerating
from ....spec.findings import Finding, warning
from ....spec.kubevirt import Cdi, Vm
from ...model.addon import Addon
from ...model.bundle import Bundle, Owner, OwnerKind, submitted
from ...model.context import PlanContext
from ...model.kinds import CustomKind, Peers
from ...model.labels import VMS
from ...model.pods import EligiblePools
from ...model.pool import tolerations_for
from ...model.simulation import SimulatedOperator, Simulation, conditions
from ...workloads.namespaces import pull_secret
from ..installs import Manifest, install_findings, manifest_resources, until_fetched
from ..labels import IMPORTED
from ..pods import modelled_pod, requests

MANIFEST = Manifest(
    "https://github.com/kubevirt/containerized-data-importer/releases/download/{version}/cdi-operator.yaml",
    "v1.66.0",
)
_API, _NAMESPACE, _REGISTRY = "cdi.kubevirt.io/v1beta1", "cdi", "quay.io/kubevirt"
_COMPONENTS = {
    "cdi-apiserver": "cdi-apiserver",
    "cdi-deployment": "cdi-controller",
    "cdi-uploadproxy": "cdi-uploadproxy",
}
"""Deployments, with their images."""


def _bundle(context: PlanContext, vms: Sequence[Json]) -> Bundle:
    settings = context.stack.addons.cdi or Cdi()
    install = manifest_resources(context, "cdi", settings, MANIFEST)
    infra = filled(nodeSelector={OS: "linux"}, tolerations=tolerating(context.operator_taints))
    # A disk that waits for its first consumer is filled on its VM's node.
    hosts = tolerations_for(pool for pool in context.pools.values() if pool.runs_vms)
    workload = filled(nodeSelector={OS: "linux"}, tolerations=hosts)
    spec = filled(
        config={"featureGates": ["HonorWaitForFirstConsumer"]}
        | filled(imagePullSecrets=context.pull_secret_refs),
        infra=infra,
        workload=workload,
        uninstallStrategy="BlockUninstallIfWorkloadsExist",
    )
    resource = manifest(
        _API, "CDI", "cdi", annotations={"pulumi.com/waitFor": "condition=Available"}, spec=spec
    )

    # The status tells the model which images to name.
    images = {
        name: context.image(f"{_REGISTRY}/{name}:{settings.version or MANIFEST.version}")
        for name in (*_COMPONENTS.values(), "cdi-importer", "cdi-operator")
    }
    operator = modelled_pod(images["cdi-operator"], infra, requests("100m", "150Mi"))
    importers = (
        controller(
            "Job",
            f"importer-{vm['metadata']['name']}",
            _NAMESPACE,
            modelled_pod(
                images["cdi-importer"],
                workload | {"nodeSelector": _home(vm)},
                requests("100m", "60M"),
                vm["metadata"]["annotations"][IMPORTED],
            ),
        )
        for vm in vms
    )
    return Bundle(
        "DataImporter",
        "cdi",
        Owner(OwnerKind.ADDON, "cdi"),
        [*install, *pull_secret(context, _NAMESPACE), submitted(resource, timeout_minutes=15)],
        [
            *until_fetched(install, controller("Deployment", "cdi-operator", _NAMESPACE, operator)),
            resource | {"status": {"images": images}},
            *importers,
        ],
        platforms={context.image(vm.image): vm.platforms for vm in _with_disks(context) if vm.platforms},
        findings=list(install_findings(context, "cdi", settings, MANIFEST)),
    )


def _home(vm: Json) -> Json:
    instance = vm["spec"]["template"]["spec"]
    return {VMS: "true", ARCH: instance["architecture"], **instance.get("nodeSelector", {})}


def _components(resource: Json, _: Peers) -> list[Json]:
    placed = dig(resource, "spec", "infra", default={})
    images = dig(resource, "status", "images", default={})
    return [
        controller(
            "Deployment",
            name,
            _NAMESPACE,
            modelled_pod(images.get(image, f"{_REGISTRY}/{image}"), placed, requests("100m", "150Mi")),
        )
        for name, image in _COMPONENTS.items()
    ]


def _review(context: PlanContext, eligible: EligiblePools) -> Iterator[Finding]:
    planned = eligible.planned
    if (
        planned.made
        and "dataVolume" in keys_in(planned.written.get("spec"))
        and not (context.stack.addons.cdi or _with_disks(context))
    ):
        message = f"{planned.source.title} has a DataVolume, which needs the Containerized Data Importer"
        fix = "add `cdi: {}` under addons, or `cdi: {mode: external}` if someone else installs it"
        yield warning("missing-object", planned.subject, message, fix)


def _with_disks(context: PlanContext) -> list[Vm]:
    return [spec for spec in context.stack.workloads.values() if isinstance(spec, Vm) and spec.disk]


def _status(resource: Json, ready: bool) -> Json:
    return {
        "phase": "Deployed" if ready else "Deploying",
        "conditions": conditions(resource, Available=ready),
    }


ADDON = Addon(
    "cdi",
    _bundle,
    settings=lambda stack: stack.addons.cdi,
    reads=lambda obj: obj["kind"] == "VirtualMachine" and dig(obj, "metadata", "annotations", IMPORTED),
    kinds={("cdi.kubevirt.io", "CDI"): CustomKind({"spec": {"infra": PLACEMENT}}, _components)},
    platforms=lambda image: BOTH if image.folder == _REGISTRY and image.name.startswith("cdi-") else (),
    review=_review,
    removal="every DataVolume, and so the disks of VMs",
    simulation=Simulation(
        Path(__file__).with_name("stand-in.yaml"),
        operators=[SimulatedOperator(_API, "CDI", "cdis", "cdi-operator-", _components, _status)],
    ),
)
