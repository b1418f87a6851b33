"""The k6 operator, and the `k6TestRun` and `k6LoadZone` workloads."""

from collections.abc import Iterator, Sequence

from ..kube.names import version_of
from ..kube.objects import Json, dig, filled, group_kind, manifest, merged, name_of
from ..kube.taints import tolerating
from ..spec import K6, K6LoadZone, K6TestRun
from ..spec.findings import Finding, Refused, error, listed, unchecked, warning
from ..spec.stack import K6_TOKEN
from . import pins
from .addon import Addon
from .bundle import Bundle, check, revised, submitted
from .demands import Landing
from .installs import install_findings, own_namespace, release
from .labels import REVISION
from .operators import k6 as operator
from .pod_specs import confined, environment, placement, pool_named, restricted
from .secrets import Secret
from .site import Site
from .workloads import workload_bundle

_API = "k6.io/v1alpha1"
_K6_USER = 12345
_LARGEST_SCRIPT = 2**20
# The operator names Jobs `<name>-initializer`, and a Job's name is a label value.
_LONGEST_NAME = 63 - len("-initializer")


def _bundle(site: Site, objects: Sequence[Json]) -> Bundle:
    settings = site.stack.addons.k6 or K6()
    registry = site.image(pins.K6_CONTROLLER).partition("/grafana/")[0] if site.mirror else None
    image = filled(registry=registry, pullSecrets=site.pull_secret_refs)
    ours = filled(
        namespace={"create": False},
        tolerations=tolerating(site.operator_taints),
        **{"global": filled(image=image)},
    )
    values = merged(ours, settings.values)
    findings = list(install_findings(site, "k6", settings, pins.K6_OPERATOR))
    if version_of(settings.version or pins.K6_OPERATOR.version) < (4, 3) and any(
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
        *own_namespace(site, operator.NAMESPACE),
        release(site, settings, pins.K6_OPERATOR, "k6-operator", operator.NAMESPACE, values),
    ]
    return Bundle(
        "K6Operator", "k6", "addons.k6", resources, operator.chart_objects(values), findings=findings
    )


def _script(site: Site, spec: K6TestRun, path: str) -> str:
    try:
        if spec.script and site.file(spec.script).stat().st_size > _LARGEST_SCRIPT:
            raise Refused(
                error(
                    "input-too-large",
                    f"{path}.script",
                    "a ConfigMap holds at most 1 MiB",
                    "shorten the script",
                )
            )
        return (
            site.file(spec.script).read_text(encoding="utf-8-sig") if spec.script else spec.script_text or ""
        )
    except (OSError, ValueError) as cause:
        message = f"cannot read {spec.script}: {getattr(cause, 'strerror', 'it is not UTF-8 text')}"
        raise Refused(
            error("unreadable-file", f"{path}.script", message, "give a path relative to the stack file")
        ) from None


def _resources(spec: K6TestRun | K6LoadZone) -> Json:
    """Limits equal requests, so that every runner generates the same load."""
    return filled(requests=spec.resources, limits=spec.resources)


def _test_run(site: Site, name: str, spec: K6TestRun) -> Bundle:
    path, namespace = f"workloads.{name}", spec.namespace or "default"
    if len(name) > _LONGEST_NAME:
        raise Refused(
            error(
                "invalid-value",
                path,
                f"a test run's name has at most {_LONGEST_NAME} characters",
                "shorten it",
            )
        )
    script, image = _script(site, spec, path), site.image(spec.image or pins.K6_RUNNER)
    shared = placement(spec, pool_named(site, spec.pool, path), path) | filled(
        imagePullSecrets=site.pull_secret_refs,
        securityContext=restricted(_K6_USER),
        containerSecurityContext=confined(),
    )
    # With no initializer block, the initializer is a copy of the runner. The starter inherits nothing.
    body = {
        "parallelism": spec.parallelism,
        "separate": spec.separate,
        "script": {"configMap": {"name": f"{name}-script", "file": "test.js"}},
        "runner": shared | filled(image=image, resources=_resources(spec), env=environment(spec.env)),
        "starter": shared | {"image": site.image(pins.K6_STARTER)},
    }
    # A finished run ignores edits, so any change replaces it.
    run = revised(submitted(manifest(_API, "TestRun", name, namespace, spec=body)), body, script)
    revision = run.inputs["metadata"]["labels"][REVISION]
    resources = [
        submitted(manifest("v1", "ConfigMap", f"{name}-script", namespace, data={"test.js": script})),
        run,
        check(
            f"testrun/{namespace}/{name}/result",
            "test_run",
            minutes=spec.timeout_minutes,
            namespace=namespace,
            run=name,
            revision=revision,
        ),
    ]
    return workload_bundle(name, resources, [(image, spec.platforms)])


def _load_zone(site: Site, name: str, spec: K6LoadZone) -> Bundle:
    path, namespace = f"workloads.{name}", spec.namespace or "default"
    placed, image = (
        placement(spec, pool_named(site, spec.pool, path), path),
        site.image(spec.image or pins.K6_RUNNER),
    )
    token, resources = spec.token_secret or f"{name}-token", []
    if not spec.token_secret:
        if K6_TOKEN not in site.source.secrets:
            fix = f"add tokenSecret, or run `pulumi config set --secret hardpoint:{K6_TOKEN}`"
            raise Refused(
                error(
                    "missing-key",
                    f"{path}.tokenSecret",
                    f"the load zone {name} has no Grafana Cloud token",
                    fix,
                )
            )
        resources.append(
            submitted(manifest("v1", "Secret", token, namespace, stringData={"token": Secret(K6_TOKEN)}))
        )
    # The operator reads the selector at the top, and the tolerations only from the template.
    template = filled(
        tolerations=placed.get("tolerations"),
        securityContext=restricted(_K6_USER),
        containers=[{"name": "k6", "securityContext": confined()}],
    )
    body = filled(
        token=token,
        image=image,
        resources=_resources(spec),
        nodeSelector=placed.get("nodeSelector"),
        imagePullSecrets=site.pull_secret_refs,
        podTemplate={"spec": template},
    )
    # The operator reads a zone once, when it registers it under its name.
    zone = revised(submitted(manifest(_API, "PrivateLoadZone", name, namespace, spec=body)), body)
    revision = zone.inputs["metadata"]["labels"][REVISION]
    resources += [
        zone,
        check(
            f"privateloadzone/{namespace}/{name}/registered",
            "load_zone",
            minutes=5,
            namespace=namespace,
            zone=name,
            revision=revision,
        ),
    ]
    message = f"Grafana Cloud picks the number of runners, so only one runner of {name} is proved to fit"
    findings = [unchecked("not-known-offline", path, message, "size the pool for your largest test")]
    return workload_bundle(name, resources, [(image, spec.platforms)], findings)


def _is_k6(obj: Json) -> bool:
    return group_kind(obj)[0] == "k6.io"


def _inspect(obj: Json, path: str) -> Iterator[Finding]:
    if obj["kind"] != "PrivateLoadZone":
        return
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


def _review(site: Site, landing: Landing) -> Iterator[Finding]:
    spot = [name for name in landing.pools if site.pools[name].spec.spot]
    if spot and _is_k6(landing.demand.owner) and landing.pod.labels.get("runner"):
        message = (
            "k6 never replaces a lost runner, "
            f"and {landing.pod.name} can land on the spot pool {listed(spot)}"
        )
        yield warning("spot-eviction", landing.demand.subject, message, "use a pool that is not spot")


ADDON = Addon(
    "k6",
    _bundle,
    reads=_is_k6,
    removal="the CRDs of k6.io, and so every test run and load zone",
    values=operator.VALUES,
    workloads={"k6TestRun": _test_run, "k6LoadZone": _load_zone},
    inspect=_inspect,
    review=_review,
)
