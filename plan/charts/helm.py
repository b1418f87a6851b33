"""The `helm` program."""

import io
import json
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from ...kube.objects import Json, digest, group_kind, hook_of
from ...spec.documents import read_stream
from ...spec.findings import Refused
from ...spec.kubectl import KUBECTL
from ...spec.manifests import objects_in
from ..model.bundle import identity
from ..toolchain import cached, programs

HELM = ("kubernetes-helm==4.2.0",)
_SECONDS = 300
# The proof reads none of these. They are most of a chart's bulk, and may be secret.
_UNREAD = {
    ("", "ConfigMap"): ("binaryData", "data"),
    ("", "Secret"): ("data", "stringData"),
    ("apiextensions.k8s.io", "CustomResourceDefinition"): ("spec",),
    ("monitoring.coreos.com", "PrometheusRule"): ("spec",),
}


class HelmError(Exception):
    """In Helm's own words."""


class Origin(NamedTuple):
    chart: str
    repository: str | None
    version: str | None

    @classmethod
    def of(cls, chart: str, repository: str | None, version: str | None) -> "Origin":
        """Helm takes no OCI registry as a repository."""
        if repository and repository.startswith("oci://"):
            return cls(f"{repository.rstrip('/')}/{chart}", None, version)
        return cls(chart, repository, version)


class Release(NamedTuple):
    name: str
    namespace: str
    kubernetes: str


def pulled(origin: Origin, *as_of: str) -> Path:
    """The chart's archive. A published version is taken never to change, but a range needs an `as_of`."""

    def fill(folder: Path) -> None:
        flags = {"repo": origin.repository, "version": origin.version, "destination": folder}
        _helm("pull", *(f"--{flag}={value}" for flag, value in flags.items() if value), "--", origin.chart)

    return next(cached(f"charts/{digest(origin, *as_of, length=20)}", fill).glob("*.tgz"))


def template(chart: Path, release: Release, values: Json, *, has_stand_ins: bool = False) -> list[Json]:
    """What an install makes, with its hooks, and what only an upgrade does. `crds/` is left out."""
    flags = ["--skip-schema-validation"] if has_stand_ins else []
    installed = _objects(chart, release, values, *flags)
    try:
        upgraded = _objects(chart, release, values, *flags, "--is-upgrade")
    except HelmError:
        # Some charts then look their own Secret up, and no cluster is there to ask.
        return installed
    known = {(identity(obj), hook_of(obj)) for obj in installed}
    return [*installed, *(obj for obj in upgraded if (identity(obj), hook_of(obj)) not in known)]


def _objects(chart: Path, release: Release, values: Json, *more: str) -> list[Json]:
    flags = (f"--namespace={release.namespace}", f"--kube-version={release.kubernetes}", "--values=-", *more)
    output = _helm("template", *flags, "--", release.name, str(chart.absolute()), given=json.dumps(values))
    try:
        documents = read_stream(io.BytesIO(output), "its output", KUBECTL).values
        objects = [entry.obj for entry in objects_in(documents, None, "")]
    except Refused as refusal:
        raise HelmError(f"its output cannot be read: {refusal.findings[0].message}") from None
    return [{key: obj[key] for key in obj if key not in _UNREAD.get(group_kind(obj), ())} for obj in objects]


def helm_in_use() -> object:
    """What tells one Helm from another, without running it."""
    return (program, Path(program).stat().st_mtime) if (program := shutil.which("helm")) else HELM


def _helm(*arguments: str, given: str = "") -> bytes:
    program = shutil.which("helm") or programs(HELM, "helm") / "helm"
    try:
        done = subprocess.run(
            [program, *arguments], input=given.encode(), capture_output=True, timeout=_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise HelmError(f"`helm {arguments[0]}` did not finish in {_SECONDS} seconds") from None
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines()
        raise HelmError("\n".join(line for line in lines if line.strip() and "--debug flag" not in line))
    return done.stdout
