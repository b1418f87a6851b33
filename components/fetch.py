"""Fetches the manifests of operators that have no chart."""

import hashlib
import io
from functools import cache
from pathlib import Path

from ..kube.objects import Json
from ..plan.manifests import Written, guarded, objects_in, read_manifests, require_shape
from ..spec.documents import MAX_BYTES, read_stream
from ..spec.findings import Refused, error
from ..spec.kubectl import KUBECTL

_SECONDS = 60


@cache
def fetch_manifest(source: str, sha256: str | None, path: str) -> list[Json]:
    """Raises Refused, with findings that point at the stack key `path`."""
    entries = _entries(source, sha256, path)
    for entry in entries:
        with guarded(entry, path):
            require_shape(entry.obj)
    return [entry.obj for entry in entries]


def _entries(source: str, sha256: str | None, path: str) -> list[Written]:
    if "://" not in source:
        return read_manifests([Path(source)], path)[0]
    import http.client
    import urllib.request

    try:
        with urllib.request.urlopen(source, timeout=_SECONDS) as response:
            data: bytes = response.read(MAX_BYTES + 1)
    except (OSError, ValueError, http.client.HTTPException) as cause:
        fix = "allow that address, or download the file and set source to its path"
        raise Refused(error("unreadable-file", path, f"cannot fetch {source}: {cause}", fix)) from None
    if sha256 and hashlib.sha256(data).hexdigest() != sha256:
        message = f"{source} does not have the pinned checksum {sha256}"
        raise Refused(
            error(
                "unreadable-file",
                path,
                message,
                "look for a proxy that alters it, or set source to a copy that you trust",
            )
        )
    return list(objects_in(read_stream(io.BytesIO(data), source, KUBECTL).values, source, path))
