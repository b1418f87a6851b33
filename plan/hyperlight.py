"""The Hyperlight device plugin. Source: hyperlight-dev/hyperlight-on-kubernetes at eabfffb."""

from collections.abc import Iterator, Mapping, Sequence

from ..kube.images import repository
from ..kube.names import version_of
from ..kube.objects import Json, controller, filled, manifest
from ..spec import Hyperlight
from ..spec.findings import Finding, error, warning
from ..spec.workload import Container
from . import pins
from .addon import Addon
from .bundle import Bundle, Chain, Hint, Step, submitted
from .demands import Landing
from .installs import own_namespace
from .labels import HYPERLIGHT_ENABLED, HYPERVISOR
from .pod_specs import environment, smoke_job
from .shapes import Shape
from .site import Site, tolerations_for

NAMESPACE = "hyperlight-system"
PLUGIN = "hyperlight-device-plugin"
EXPECTED = "EXPECTED_HYPERVISOR"

SMOKE_SCRIPT = f"""\
if [ "$HYPERLIGHT_HYPERVISOR" != "${EXPECTED}" ]; then
  echo "the pool is labelled ${EXPECTED}, but the plugin gave '$HYPERLIGHT_HYPERVISOR'"
  echo "if it gave nothing, CDI is off in the container runtime"
  exit 1
fi
[ -c "$HYPERLIGHT_DEVICE_PATH" ] || {{ echo "$HYPERLIGHT_DEVICE_PATH is not a device"; exit 1; }}
exec 3<>"$HYPERLIGHT_DEVICE_PATH"
echo "opened $HYPERLIGHT_DEVICE_PATH"
"""

_SOCKETS = "/var/lib/kubelet/device-plugins"
_MOUNTS = {
    "device-plugins": (_SOCKETS, "Directory"),
    "cdi": ("/var/run/cdi", "DirectoryOrCreate"),
    "dev": ("/dev", "Directory"),
}


def _settings(site: Site) -> Hyperlight:
    return site.stack.addons.hyperlight or Hyperlight()


def _bundle(site: Site, _: Sequence[Json]) -> Bundle:
    settings = _settings(site)
    pools = [pool for pool in site.pools.values() if pool.spec.hypervisor]
    account = manifest("v1", "ServiceAccount", PLUGIN, NAMESPACE, automountServiceAccountToken=False)
    return Bundle(
        "HyperlightDevicePlugin",
        "hyperlight",
        "addons.hyperlight",
        [
            *own_namespace(site, NAMESPACE, privileged=True),
            submitted(account),
            submitted(_daemon_set(site, pools)),
        ],
        chains=[Chain(pool.name, [Step(PLUGIN)], {HYPERVISOR: settings.device_count}) for pool in pools],
        findings=[*_setting_faults(settings), *(fault for pool in pools for fault in _pool_faults(pool))],
    )


def _image(settings: Hyperlight) -> str:
    tagged = f"{repository(pins.HYPERLIGHT_PLUGIN)}:{settings.version}" if settings.version else None
    return settings.image or tagged or pins.HYPERLIGHT_PLUGIN


def _daemon_set(site: Site, pools: Sequence[Shape]) -> Json:
    settings = _settings(site)
    env = {
        "DEVICE_COUNT": settings.device_count,
        "DEVICE_UID": settings.device_uid,
        "DEVICE_GID": settings.device_gid,
    }
    container = {
        "name": "device-plugin",
        "image": site.image(_image(settings)),
        "env": environment({name: str(value) for name, value in env.items()}),
        "resources": {
            "requests": {"cpu": "10m", "memory": "32Mi"},
            "limits": {"cpu": "100m", "memory": "64Mi"},
        },
        "securityContext": {
            "runAsUser": 0,
            "privileged": False,
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
        },
        "livenessProbe": {
            "exec": {"command": ["test", "-S", f"{_SOCKETS}/hyperlight.sock"]},
            "initialDelaySeconds": 10,
            "periodSeconds": 30,
            "timeoutSeconds": 5,
        },
        # The usual /dev/termination-log cannot be made under a read-only /dev.
        "terminationMessagePath": "/tmp/termination-log",
        "volumeMounts": [
            {"name": name, "mountPath": path, "readOnly": name == "dev"}
            for name, (path, _) in _MOUNTS.items()
        ],
    }
    pod = filled(
        nodeSelector={HYPERLIGHT_ENABLED: "true"},
        tolerations=tolerations_for(pools),
        priorityClassName="system-node-critical",
        serviceAccountName=PLUGIN,
        automountServiceAccountToken=False,
        imagePullSecrets=site.pull_secret_refs,
        terminationGracePeriodSeconds=30,
        containers=[container],
        volumes=[
            {"name": name, "hostPath": {"path": path, "type": kind}} for name, (path, kind) in _MOUNTS.items()
        ],
    )
    return controller("DaemonSet", PLUGIN, NAMESPACE, pod, updateStrategy={"type": "RollingUpdate"})


def _setting_faults(settings: Hyperlight) -> Iterator[Finding]:
    image = _image(settings)
    if "@" not in image and (image.endswith((":latest", ":main")) or ":" not in image.rpartition("/")[2]):
        message = f"{image} is a moving tag, and later builds of the plugin need a second DaemonSet"
        yield warning("unpinned-image", "addons.hyperlight.image", message, "pin a commit tag or a digest")
    if unused := settings.was_set("source", *["version"] * bool(settings.image)):
        yield warning(
            "unused-setting",
            f"addons.hyperlight.{unused[0]}",
            f"{unused[0]} is not used: the plugin is one image",
            "use image alone",
        )


def _pool_faults(pool: Shape) -> Iterator[Finding]:
    if pool.hardware.arch != "amd64":
        message = f"Hyperlight runs only on amd64, and {pool.name} is {pool.hardware.arch}"
        yield error(
            "wrong-architecture", pool.hardware_path, message, "use amd64 nodes, or remove hypervisor"
        )
    if version_of(pool.version) < (1, 29):
        message = (
            "Hyperlight's device reaches pods by CDI, which needs Kubernetes 1.29, "
            f"and {pool.name} runs {pool.version}"
        )
        yield error("unsupported-version", f"{pool.path}.hypervisor", message, "upgrade to 1.29 or later")
    if not pool.spec.cdi:
        message = f"with CDI off, Hyperlight pods on {pool.name} would start without their device"
        yield error(
            "cdi-off",
            f"{pool.path}.cdi",
            message,
            "set enable_cdi = true in containerd 1.7, then remove cdi: false",
        )


def _hint(pool: Shape, key: str) -> Hint | None:
    if key != HYPERVISOR:
        return None
    has = f"has hypervisor: {pool.spec.hypervisor}" if pool.spec.hypervisor else "has no hypervisor"
    return Hint(has, "give a pool that has virtualization the hypervisor that this pod asks for")


def _review(site: Site, landing: Landing) -> Iterator[Finding]:
    pod, path, owner = landing.pod, landing.demand.subject, _settings(site).device_uid
    selects = any(requirement.key == HYPERVISOR for requirement in pod.constraints.requirements())
    if HYPERVISOR not in pod.requests:
        if selects:
            message = (
                f"{pod.name} selects a hypervisor but does not ask for its device, so it will run without one"
            )
            yield warning(
                "hyperlight-usage", path, message, f"use hypervisor:, or add the limit {HYPERVISOR}: 1"
            )
        return
    if not selects and len({site.pools[name].spec.hypervisor for name in landing.pools}) > 1:
        message = f"{pod.name} asks for the device but selects no hypervisor, so it may get kvm or mshv"
        yield warning("hyperlight-usage", path, message, f"use hypervisor:, or select on {HYPERVISOR}")
    if pod.user not in (None, 0, owner):
        message = f"{pod.name} runs as user {pod.user}, and the device belongs to deviceUid {owner}"
        yield warning("hyperlight-usage", path, message, "make the two equal")


def _smoke_test(site: Site, pool: Shape, devices: Mapping[str, int], namespace: str) -> Iterator[Json]:
    if pool.spec.hypervisor and HYPERVISOR in devices:
        settings = _settings(site)
        test = Container(
            image=pins.SHELL,
            command=["sh", "-ec", SMOKE_SCRIPT],
            env={EXPECTED: pool.spec.hypervisor},
            resources={HYPERVISOR: "1"},
        )
        yield smoke_job(site, pool, "hyperlight", namespace, test, (settings.device_uid, settings.device_gid))


ADDON = Addon(
    "hyperlight",
    _bundle,
    serves=lambda pool: pool.spec.hypervisor,
    hint=_hint,
    review=_review,
    smoke_test=_smoke_test,
)
