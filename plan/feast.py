"""The Feast operator, and the `featureStore` workload."""

from collections.abc import Iterator, Sequence

from ..kube.names import version_of
from ..kube.objects import Json, controller, dig, filled, group_kind, manifest
from ..kube.taints import tolerating
from ..spec import Feast, FeatureStore
from ..spec.findings import Finding, Refused, error, warning
from . import pins
from .addon import Addon
from .bundle import Bundle, Stage, submitted
from .demands import Landing
from .installs import install_findings, pull_secret, remote_manifest
from .labels import MANAGED_BY
from .operators import feast as operator
from .operators.pods import modelled_pod, requests
from .pod_specs import confined, placement, pool_named, restricted
from .site import Site
from .workloads import workload_bundle

_COMMANDS = ("feast apply", "feast materialize-incremental $(date -u +%Y-%m-%dT%H:%M:%S)")
_RUNNER_USER = 1001
_LONGEST_NAME = 52 - len("feast--placed")


def _kubectl(site: Site) -> str:
    """The official image is built for every architecture, and the cluster's version has no skew."""
    major, minor, patch = (*version_of(site.stack.cluster.kubernetes_version), 0)[:3]
    return site.image(f"{pins.KUBECTL_REPOSITORY}:v{major}.{minor}.{patch}")


def _image(site: Site, name: str) -> str:
    return site.image(
        operator.image_of(name, (site.stack.addons.feast or Feast()).version or pins.FEAST.version)
    )


def _bundle(site: Site, _: Sequence[Json]) -> Bundle:
    settings = site.stack.addons.feast or Feast()
    pod = modelled_pod(
        _image(site, "feast-operator"),
        {
            "tolerations": tolerating(site.operator_taints),
            "env": [{"name": operator.RUNNER, "value": _kubectl(site)}],
        },
        requests("10m", "64Mi"),
    )
    return Bundle(
        "FeastOperator",
        "feast",
        "addons.feast",
        [
            remote_manifest(site, settings, pins.FEAST, "feast", {operator.RUNNER: _kubectl(site)}),
            *pull_secret(site, operator.NAMESPACE),
        ],
        [controller("Deployment", operator.MANAGER, operator.NAMESPACE, pod)],
        findings=list(install_findings(site, "feast", settings, pins.FEAST)),
    )


def _feature_store(site: Site, name: str, spec: FeatureStore) -> Bundle:
    path, cron = f"workloads.{name}", spec.cron_job
    if len(name) > _LONGEST_NAME:
        raise Refused(
            error(
                "invalid-value",
                path,
                f"a feature store's name has at most {_LONGEST_NAME} characters",
                "shorten it",
            )
        )
    if not spec.pool and (keys := spec.was_set("node_selector", "tolerations")):
        message = f"the Feast operator's CronJob cannot be placed, so {keys[0]} would do nothing"
        raise Refused(
            error(
                "conflicting-settings",
                f"{path}.{keys[0]}",
                message,
                "name a pool, and Hardpoint runs its own CronJob there",
            )
        )
    pool = pool_named(site, spec.pool, path)
    # The runner may exec into any pod of its namespace, so a store gets its own.
    namespace = spec.namespace or f"feast-{name}"
    resources = (
        [] if spec.namespace else [submitted(manifest("v1", "Namespace", namespace, labels=MANAGED_BY))]
    )

    runner = site.image(cron.image) if cron.image else _kubectl(site)
    # The server takes a selector but no tolerations, so it follows only an untainted pool.
    follows = pool.selector if pool and not any(taint.blocks for taint in pool.taints) else None
    body = {
        "feastProject": spec.project,
        "services": {
            "onlineStore": {"server": filled(image=_image(site, "feature-server"), nodeSelector=follows)}
        },
        "cronJob": filled(
            schedule=None if pool else cron.schedule,
            concurrencyPolicy="Forbid",
            containerConfigs={"image": _kubectl(site) if pool else runner},
        ),
    }
    ready = {"pulumi.com/waitFor": "jsonpath={.status.phase}=Ready"}
    resources.append(
        submitted(manifest("feast.dev/v1", "FeatureStore", name, namespace, annotations=ready, spec=body))
    )
    if pool:
        job = _placed_cron_job(site, name, namespace, runner, placement(spec, pool, path), cron.schedule)
        resources.append(submitted(job, stage=Stage.CHECK))
    message = "a FeatureStore takes no pull secrets"
    findings = [warning("not-mirrored", path, message, "let the nodes pull its images without one")] * bool(
        site.pull_secrets
    )
    return workload_bundle(name, resources, [(runner, cron.platforms)], findings)


def _placed_cron_job(
    site: Site, name: str, namespace: str, image: str, placed: Json, schedule: str | None
) -> Json:
    """What the operator's CronJob does, under its ServiceAccount, but on the chosen pool."""
    *first, last = (
        {
            "name": f"feast-{index}",
            "image": image,
            "command": ["kubectl", "exec", f"deploy/feast-{name}", "-i", "--", "bash", "-c", command],
            "securityContext": confined(),
        }
        for index, command in enumerate(_COMMANDS)
    )
    pod = placed | filled(
        serviceAccountName=f"feast-{name}-cronjob",
        imagePullSecrets=site.pull_secret_refs,
        securityContext=restricted(_RUNNER_USER),
        initContainers=first,
        containers=[last],
    )
    job = controller("Job", f"feast-{name}-placed", namespace, pod)
    spec = {
        "schedule": schedule or "@yearly",
        "suspend": not schedule,
        "concurrencyPolicy": "Forbid",
        "jobTemplate": {"spec": job["spec"]},
    }
    return manifest("batch/v1", "CronJob", job["metadata"]["name"], namespace, spec=spec)


def _inspect(store: Json, path: str) -> Iterator[Finding]:
    if dig(store, "spec", "cronJob", "containerConfigs", "nodeSelector"):
        message = "Feast accepts cronJob.containerConfigs.nodeSelector, and never applies it"
        yield error(
            "conflicting-settings",
            path,
            message,
            "remove it; a featureStore workload's pool does place the job",
        )


def _review(site: Site, landing: Landing) -> Iterator[Finding]:
    version = site.stack.cluster.kubernetes_version
    for image in landing.pod.images if landing.demand.owner["kind"] == "FeatureStore" else ():
        client = version_of(image.partition(f"{pins.KUBECTL_REPOSITORY}:")[2])
        if client[1:] and abs(client[1] - version_of(version)[1]) > 1:
            message = f"{image} is more than one minor version from the cluster's {version}"
            yield warning("unsupported-version", landing.demand.subject, message, "remove cronJob.image")


ADDON = Addon(
    "feast",
    _bundle,
    reads=lambda obj: group_kind(obj)[0] == "feast.dev",
    removal="the CRD featurestores.feast.dev, and so every feature store",
    workloads={"featureStore": _feature_store},
    inspect=_inspect,
    review=_review,
)
