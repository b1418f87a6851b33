"""Users' own Kubernetes objects, from files, folders, standard input or the stack file."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from ..kube.objects import Json, dig, name_of
from ..spec.documents import Map, Spelled, SpelledFloat, SpelledInt, read_file, read_stream
from ..spec.findings import Finding, Refused, error
from ..spec.validation import dotted

STDIN = Path("-")
_SUFFIXES = (".yaml", ".yml", ".json")


class Written(NamedTuple):
    """An object, and its file and line if it has its own."""

    obj: Json
    origin: tuple[str, int | None] | None = None

    @property
    def title(self) -> str:
        return f"{self.obj['kind']} {name_of(self.obj)}"

    def at(self, finding: Finding) -> Finding:
        return replace(finding, file=self.origin[0], line=self.origin[1]) if self.origin else finding


@contextmanager
def guarded(entry: Written, path: str) -> Iterator[None]:
    """A user's object can have any shape at all. Reading one of the wrong shape refuses it, by name."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as cause:
        if isinstance(cause, ValidationError):
            first = cause.errors()[0]
            problem = f"{dotted(first['loc'])} in its pod spec: {first['msg'].removeprefix('Value error, ')}"
        elif isinstance(cause, KeyError):
            problem = f"{cause.args[0]} is missing"
        else:
            problem = str(cause) if isinstance(cause, ValueError) else f"a field has the wrong type ({cause})"
        fix = "correct it; `kubectl apply --dry-run=server` tells more"
        raise Refused(
            entry.at(error("invalid-manifest", path, f"{entry.title} is malformed: {problem}", fix))
        ) from None


def read_manifests(paths: Iterable[Path], path: str) -> tuple[list[Written], list[Finding]]:
    """Every object under `paths`, and warnings. Raises Refused. Findings point at the stack key `path`."""
    written: list[Written] = []
    warnings: list[Finding] = []
    try:
        for given in paths:
            before = len(written)
            files = (
                sorted(f for f in given.rglob("*") if f.suffix in _SUFFIXES and f.is_file())
                if given.is_dir()
                else [given]
            )
            for file in files:
                documents = read_stream(sys.stdin.buffer, "<stdin>") if file == STDIN else read_file(file)
                # kubectl lets the last duplicate win, and real charts rely on it.
                warnings += (
                    replace(finding, severity="warning", path=path) for finding in documents.duplicates
                )
                written += objects_in(documents.values, documents.file, path)
            if len(written) == before:
                source = "standard input" if given == STDIN else given
                raise Refused(
                    error(
                        "invalid-manifest",
                        path,
                        f"{source} holds no Kubernetes objects",
                        "give YAML or JSON manifests",
                    )
                )
    except Refused as refusal:
        raise Refused(
            *(replace(finding, path=finding.path or path) for finding in refusal.findings)
        ) from None
    return written, warnings


def inline_objects(objects: list[Json], path: str) -> list[Written]:
    return list(objects_in(objects, None, path))


def objects_in(documents: Iterable[Any], file: str | None, path: str) -> Iterator[Written]:
    for document in documents:
        line = min(document.lines.values(), default=None) if isinstance(document, Map) else None
        origin = (file, line) if file else None
        if isinstance(document, list):
            yield from objects_in(document, file, path)
        elif (
            str(dig(document, "kind")).endswith("List")
            and isinstance(document.get("items") or [], list)
            and "items" in document
        ):
            yield from objects_in(document["items"] or [], file, path)
        elif _is_object(document):
            yield Written(_plain(document), origin)
        elif document not in (None, {}):
            fault = error(
                "invalid-manifest",
                path,
                "this is not a Kubernetes object",
                "give it apiVersion, kind and metadata.name",
            )
            raise Refused(Written({}, origin).at(fault))


def _is_object(document: Any) -> bool:
    name = dig(document, "metadata", "name") or dig(document, "metadata", "generateName")
    return all(
        isinstance(text, str) and text for text in (dig(document, "apiVersion"), dig(document, "kind"), name)
    )


def _plain(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _plain(value) for key, value in tree.items() if value is not None}
    if isinstance(tree, list):
        return [_plain(item) for item in tree]
    if isinstance(tree, Spelled):
        return (
            int(tree)
            if isinstance(tree, SpelledInt)
            else float(tree)
            if isinstance(tree, SpelledFloat)
            else tree.text
        )
    return tree
