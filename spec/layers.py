"""`extends`: a stack's keys, laid over those of a base file."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .documents import line_of

_PATH_KEYS = {"workloads": ("chart", "path", "script", "valuesFiles"), "addons": ("source",)}


class Entry(NamedTuple):
    """One top-level key, and where it was written."""

    value: Any
    file: str | None = None
    line: int | None = None
    layers: tuple["Entry", ...] = ()
    """If several files have it, what each says. The one that wins comes first."""

    def place(self, path: str) -> tuple[str | None, int | None]:
        """The file and line that hold the most of `path`, which leads on from this key."""
        found = [(layer, *line_of(layer.value, path)) for layer in self.layers or [self]]
        layer, line, _ = min(found, key=lambda each: len(each[2]))
        return layer.file, line or layer.line


def laid_over(base: Mapping[str, Entry], own: Mapping[str, Entry]) -> dict[str, Entry]:
    own = {key: entry for key, entry in own.items() if entry.value is not None or key not in base}
    entries = {**base, **own}
    for key in base.keys() & own.keys():
        under, over = base[key], own[key]
        layers = (over, *(under.layers or [under]))
        entries[key] = over._replace(value=_merged(under.value, over.value), layers=layers)
    return entries


def _merged(under: Any, over: Any) -> Any:
    """Maps merge, unless they are of different kinds. A null drops what is inherited."""
    if not isinstance(under, dict) or not isinstance(over, dict):
        return over
    if "kind" in under and over.get("kind", under["kind"]) != under["kind"]:
        return over
    dropped = {key for key, value in over.items() if value is None and key in under}
    both = {key: _merged(under.get(key), value) for key, value in over.items()}
    return {key: value for key, value in (under | both).items() if key not in dropped}


def seen_from(folder: Path, base: Path, entries: Mapping[str, Entry]) -> dict[str, Entry]:
    """The entries of the file `base`, with its paths made relative to `folder`."""

    def moved(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(moved, value))
        if not isinstance(value, str) or Path(value).is_absolute() or not (base.parent / value).exists():
            return value
        return os.path.relpath(base.parent / value, folder)

    def with_paths_moved(settings: Any, keys: Iterable[str]) -> Any:
        if not isinstance(settings, dict):
            return settings
        # A chart in a repository has a name, not a path.
        paths = (key for key in keys if key in settings and (key != "chart" or "repository" not in settings))
        return settings | {key: moved(settings[key]) for key in paths}

    found = dict(entries)
    if base.parent == folder:
        return found
    for section, keys in _PATH_KEYS.items():
        entry = entries.get(section)
        if entry and isinstance(entry.value, dict):
            value = {name: with_paths_moved(settings, keys) for name, settings in entry.value.items()}
            found[section] = entry._replace(value=value, layers=entry.layers or (entry,))
    return found
