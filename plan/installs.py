"""How add-ons are installed: a namespace, then a Helm release or upstream's manifest."""

import copy
import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..kube.images import mirrored
from ..kube.names import version_of
from ..kube.objects import Json, containers_of, dig, filled, makes_pods, manifest, merged, pod_template
from ..kube.taints import Taint, tolerating
from ..spec.addon import Addon
from ..spec.findings import Finding, error, unchecked, warning
from ..spec.stack import MIRROR_AUTH
from .bundle import RELEASE, REMOTE_MANIFEST, Resource, submitted
from .labels import MANAGED_BY
from .pins import Chart, Manifest
from .secrets import Secret
from .site import MIRROR_SECRET, Site

STAND_IN = "stand-in"
_STAND_INS = Path(__file__).resolve().parent.parent / "sandbox" / "standins"
_HELM_SECONDS = 1200


def own_namespace(site: Site, name: str, *, privileged: bool = False) -> list[Resource]:
    """A namespace that is deleted with what it holds. Host paths need the `privileged` level."""
    level = {"pod-security.kubernetes.io/enforce": "privileged"} if privileged else {}
    return [submitted(manifest("v1", "Namespace", name, labels=MANAGED_BY | level)), *pull_secret(site, name)]


def pull_secret(site: Site, namespace: str) -> list[Resource]:
    if MIRROR_AUTH not in site.source.secrets:
        return []
    body: Json = {
        "type": "kubernetes.io/dockerconfigjson",
        "stringData": {".dockerconfigjson": Secret(MIRROR_AUTH)},
    }
    return [submitted(manifest("v1", "Secret", MIRROR_SECRET, namespace, **body))]


def _location(site: Site, source: str, stand_in: str) -> str:
    if source == STAND_IN:
        return str(_STAND_INS / stand_in)
    return source if "://" in source else str(site.file(source).absolute())


def release(site: Site, settings: Addon, chart: Chart, name: str, namespace: str, values: Json) -> Resource:
    origin: Json = {"chart": chart.name, "version": settings.version or chart.version}
    if source := settings.source:
        location = _location(site, source, name)
        if location.startswith("oci://"):
            origin["chart"] = location
        elif "://" in location and not location.endswith(".tgz"):
            origin |= {"chart": chart.name.rpartition("/")[2], "repositoryOpts": {"repo": location}}
        else:
            origin = {"chart": location}
    elif chart.repository:
        origin["repositoryOpts"] = {"repo": chart.repository}
    # Without allowNullValues the provider drops empty lists, and the proof would have read other values.
    options = {"timeout": _HELM_SECONDS, "allowNullValues": True}
    return Resource(
        RELEASE,
        f"release/{namespace}/{name}",
        {"name": name, "namespace": namespace, **origin, **options, "values": values},
    )


def remote_manifest(
    site: Site, settings: Addon, pin: Manifest, name: str, env: Json | None = None
) -> Resource:
    """Stands for every object in upstream's manifest, which is fetched and `adapted` at deployment."""
    version = settings.version or pin.version
    pinned = not settings.source and version == pin.version
    inputs = filled(
        source=_location(site, settings.source, f"{name}.yaml")
        if settings.source
        else pin.url.format(version=version),
        sha256=pin.sha256 if pinned else None,
        tolerate=sorted(set(map(str, site.operator_taints))),
        mirror=site.mirror,
        imagePullSecrets=site.pull_secret_refs,
        env=env,
    )
    is_local = "://" not in inputs["source"] and Path(inputs["source"]).exists()
    return Resource(
        REMOTE_MANIFEST, name, inputs, contents=_contents(Path(inputs["source"])) if is_local else None
    )


def _contents(source: Path) -> str:
    files = sorted(filter(Path.is_file, source.rglob("*"))) if source.is_dir() else [source]
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:12]


def adapted(objects: Iterable[Json], changes: Json) -> Iterator[Json]:
    """An operator's manifest, fit for this cluster: no need of control-plane nodes, and mirrored images."""
    for obj in objects:
        if obj["kind"] == "Namespace":
            obj = merged(obj, {"metadata": {"labels": MANAGED_BY}})
        elif makes_pods(obj):
            obj = copy.deepcopy(obj)
            pod = pod_template(obj)["spec"]
            dig(pod, "affinity", default={}).pop("nodeAffinity", None)
            tolerations = tolerating(
                map(Taint.parse, changes.get("tolerate", ())), pod.get("tolerations", ())
            )
            pod |= filled(tolerations=tolerations, imagePullSecrets=changes.get("imagePullSecrets"))
            for container in containers_of(pod):
                container["image"] = mirrored(container["image"], changes.get("mirror"))
                for variable in container.get("env", ()):
                    if variable["name"] in changes.get("env", {}):
                        variable["value"] = changes["env"][variable["name"]]
                    elif "IMAGE" in variable["name"] and "/" in variable.get("value", ""):
                        variable["value"] = mirrored(variable["value"], changes.get("mirror"))
        yield obj


def install_findings(site: Site, key: str, settings: Addon, pin: Chart | Manifest) -> Iterator[Finding]:
    source, path = settings.source, f"addons.{key}"
    if source and source != STAND_IN and "://" not in source and not site.file(source).exists():
        fix = f"give a path relative to the stack file, a URL, an OCI reference or {STAND_IN}"
        yield error("unreadable-file", f"{path}.source", f"{site.file(source)} does not exist", fix)
    if settings.version and settings.version.removeprefix("v") != pin.version.removeprefix("v"):
        message = f"the proof models {key} {pin.version}, and {settings.version} may make other pods"
        yield unchecked("not-modelled", f"{path}.version", message, "run `hardpoint check` on its manifests")
    elif pin.kubernetes:
        oldest, newest = pin.kubernetes
        version = site.stack.cluster.kubernetes_version
        if not version_of(oldest) <= version_of(version)[:2] <= version_of(newest):
            message = f"{key} {pin.version} supports Kubernetes {oldest} to {newest}, not {version}"
            yield warning("unsupported-version", path, message, "set version to a release that supports it")
