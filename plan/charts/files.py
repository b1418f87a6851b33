"""A chart's own files, in a folder or an archive."""

import hashlib
import io
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from ...kube.objects import Json, dig, merged
from ...spec.documents import read_stream
from ...spec.kubectl import KUBECTL
from .helm import HelmError

Files = Mapping[str, bytes]
"""By their paths within the chart."""

_COMPARISON = re.compile(r"\b(eq|ne|gt|ge|lt|le|has|contains|hasPrefix|hasSuffix)\s")


def contents_of(chart: Path) -> str:
    """A digest."""
    files = _in_folder(chart) if chart.is_dir() else {"": chart.read_bytes()}
    whole = hashlib.sha256()
    for name, data in files.items():
        whole.update(b"%s %d %s" % (name.encode(), len(data), data))
    return whole.hexdigest()[:20]


def default_values(chart: Path) -> Json:
    """With those of its subcharts, which `helm show values` leaves out."""
    return _defaults(_files_of(chart))


def compared_with(chart: Path, key: str) -> list[str | int]:
    """The constants on those lines of its templates that compare a value of this name."""
    files = _files_of(chart)
    text = b"\n".join(data for name, data in files.items() if "templates/" in name).decode(errors="replace")
    actions = (
        each for each in re.findall(r"{{.*?}}", text) if f".{key}" in each and _COMPARISON.search(each)
    )
    found = (pair for action in actions for pair in re.findall(r'"([^"]*)"|\s(\d+)\b', action))
    return list(
        dict.fromkeys(
            each for word, number in found for each in ((int(number), int(number) + 1) if number else (word,))
        )
    )


def _files_of(chart: Path) -> Files:
    return _in_folder(chart) if chart.is_dir() else _in_archive(chart.read_bytes())


def _defaults(files: Files) -> Json:
    aliases: dict[str, list[str]] = {}
    for entry in _map_in(files, "Chart.yaml").get("dependencies") or ():
        aliases.setdefault(dig(entry, "name"), []).append(dig(entry, "alias") or dig(entry, "name"))
    inherited = {
        key: _defaults(subchart)
        for subchart in _subcharts(files)
        if (name := _map_in(subchart, "Chart.yaml").get("name"))
        for key in aliases.get(name, [name])
    }
    return merged(inherited, _map_in(files, "values.yaml"))


def _subcharts(files: Files) -> Iterator[Files]:
    inside = {
        name.removeprefix("charts/"): data for name, data in files.items() if name.startswith("charts/")
    }
    yield from (
        _in_archive(data) for name, data in inside.items() if name.endswith(".tgz") and "/" not in name
    )
    for folder in sorted({name.partition("/")[0] + "/" for name in inside if "/" in name}):
        yield {name.removeprefix(folder): data for name, data in inside.items() if name.startswith(folder)}


def _map_in(files: Files, name: str) -> Json:
    documents = read_stream(io.BytesIO(files.get(name, b"")), name, KUBECTL).values
    return merged(*(document for document in documents if isinstance(document, dict)))


def _in_folder(folder: Path) -> Files:
    """Helm follows links."""
    files = (Path(inner, name) for inner, _, names in os.walk(folder, followlinks=True) for name in names)
    own = (file.relative_to(folder) for file in files if file.is_file())
    return {name.as_posix(): (folder / name).read_bytes() for name in sorted(own) if ".git" not in name.parts}


def _in_archive(data: bytes) -> Files:
    import tarfile
    import zlib

    try:
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            members = ((member.name, archive.extractfile(member)) for member in archive if member.isfile())
            return {name.partition("/")[2]: stream.read() for name, stream in members if stream}
    except (tarfile.TarError, EOFError, zlib.error):
        raise HelmError("it is neither a chart's folder nor its archive") from None
