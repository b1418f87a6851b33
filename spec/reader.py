"""Reads `Pulumi.<stack>.yaml`, with the defaults in `Pulumi.yaml`, into the values that Pulumi would."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from ..kube.names import did_you_mean, nearest
from .documents import Map, line_of, read_file
from .findings import Finding, Refused, error, errors, unchecked, warning
from .stack import SECRET_KEYS, Stack
from .validation import validate

NAMESPACE = "hardpoint"
_KEYS = [*(model_field.alias or name for name, model_field in Stack.model_fields.items()), *SECRET_KEYS]
_PULUMI_KEYS = ("config", "encryptedkey", "encryptionsalt", "environment", "secretsprovider")


class Entry(NamedTuple):
    """One top-level key, and where it was written."""

    value: Any
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class StackFile:
    """A stack, with what its file adds: a name, a folder for relative paths, secrets' names and lines."""

    stack: Stack
    name: str = "stack"
    folder: Path = Path()
    secrets: frozenset[str] = frozenset()
    findings: tuple[Finding, ...] = ()
    entries: Mapping[str, Entry] = field(default_factory=dict, repr=False)

    def file(self, path: str) -> Path:
        """A path as the stack gives it."""
        return self.folder / (Path(path).expanduser() if path.startswith("~/") else path)

    def located(self, findings: Iterable[Finding]) -> list[Finding]:
        return [_located(finding, self.entries, None) for finding in findings]


def read_stack(path: Path | str) -> StackFile:
    """Raises Refused, with every fault and its line."""
    path = Path(path)
    entries, findings = read_entries(path)
    return stack_from(entries, findings, path)


def stack_from(entries: Mapping[str, Entry], findings: list[Finding], path: Path) -> StackFile:
    findings = [*findings, *_secret_faults(entries), *_empty_addons(entries)]
    values = {key: entry.value for key, entry in entries.items() if key not in SECRET_KEYS}
    stack = None
    try:
        if not any(finding.code == "misplaced-secret" for finding in findings):
            stack = validate(values)
    except Refused as refusal:
        findings += refusal.findings
    findings = [_located(finding, entries, str(path)) for finding in findings]
    if stack is None or errors(findings):
        raise Refused(*findings)
    name = re.sub(r"^Pulumi\.|\.(ya?ml|json)$", "", path.name)
    secrets = frozenset(key for key in SECRET_KEYS if key in entries and entries[key].value)
    return StackFile(stack, name, path.parent, secrets, tuple(findings), entries)


def read_entries(path: Path) -> tuple[dict[str, Entry], list[Finding]]:
    """Hardpoint's keys. A stack's value replaces the project's default whole, as in Pulumi."""
    root, findings = _root(path)
    project_file = next(filter(Path.is_file, (path.parent / "Pulumi.yaml", path.parent / "Pulumi.yml")), None)
    project, faults = _root(project_file) if project_file else (_empty(), [])
    project_name = str(project.get("name", NAMESPACE))
    findings += [*faults, *_stray_keys(root, str(path))]

    entries = {}
    for file, document in ((project_file, project), (path, root)):
        config = document.get("config") or _empty()
        if not isinstance(config, Map):
            raise Refused(
                _at(
                    error("invalid-value", "config", "this must be a map", "indent the keys under it"),
                    file,
                    document.lines["config"],
                )
            )
        seen = set()
        for written, value in config.items():
            namespace, _, key = written.rpartition(":")
            line = config.lines[written]
            if (namespace or project_name) == NAMESPACE:
                if key in seen:
                    findings.append(
                        _at(error("duplicate-key", key, f"{key} is written twice", "remove one"), file, line)
                    )
                seen.add(key)
                if document is project and isinstance(value, Map):
                    value = value.get("value", value.get("default"))
                entries[key] = Entry(decoded(value), str(file), line)
            elif key in _KEYS and (not namespace or nearest(namespace, [NAMESPACE])):
                message = f"{written} is not read: Hardpoint's keys start with {NAMESPACE}:"
                findings.append(
                    _at(warning("unused-setting", "", message, f"write {NAMESPACE}:{key}"), file, line)
                )
    return entries, findings


def decoded(value: Any) -> Any:
    """Pulumi keeps a top-level value as text: JSON for a map or list, and "" for an empty key."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value) if value.lstrip()[:1] in ("{", "[") else value or None
    except (ValueError, RecursionError):
        return value


def _empty() -> Map:
    empty = Map()
    empty.lines = {}
    return empty


def _root(path: Path) -> tuple[Map, list[Finding]]:
    documents = read_file(path)
    first, *others = [value for value in documents.values if value is not None] or [_empty()]
    if others or not isinstance(first, Map):
        fault = error(
            "invalid-yaml", "", "a stack file is one YAML map", "keep one document, that starts with config:"
        )
        raise Refused(_at(fault, path, None))
    return first, documents.duplicates


def _stray_keys(root: Map, file: str) -> Iterator[Finding]:
    for key, line in root.lines.items():
        if key == "environment":
            message = "values from Pulumi ESC environments are not read offline"
            yield _at(
                unchecked("not-known-offline", "", message, "`pulumi preview` proves them too"), file, line
            )
        elif (
            key.startswith(f"{NAMESPACE}:")
            or key in _KEYS
            or (key not in _PULUMI_KEYS and nearest(key, ["config"]))
        ):
            fix = did_you_mean(key, _PULUMI_KEYS, "indent it under config:")
            yield _at(
                error("unknown-key", "", f"Pulumi does not read {key} at the top of the file", fix),
                file,
                line,
            )


def _secret_faults(entries: Mapping[str, Entry]) -> Iterator[Finding]:
    for key, entry in entries.items():
        if key in SECRET_KEYS and entry.value and not _holds_secret(entry.value):
            fix = f"run `pulumi config set --secret {NAMESPACE}:{key}`, and treat the old value as leaked"
            yield error("misplaced-secret", key, f"{key} is not encrypted", fix)
        elif key not in SECRET_KEYS and _holds_secret(entry.value):
            message = f"{key} holds a secure value, which would reach state and output as plain text"
            yield error(
                "misplaced-secret",
                key,
                message,
                f"name a Kubernetes Secret, or use {' or '.join(SECRET_KEYS)}",
            )


def _holds_secret(tree: Any) -> bool:
    if isinstance(tree, dict):
        return (tree.keys() == {"secure"} and isinstance(tree["secure"], str)) or _holds_secret(
            list(tree.values())
        )
    return isinstance(tree, list) and any(map(_holds_secret, tree))


def _empty_addons(entries: Mapping[str, Entry]) -> Iterator[Finding]:
    addons = entries["addons"].value if "addons" in entries else None
    for name, settings in addons.items() if isinstance(addons, dict) else ():
        if settings is None:
            message = f"{name} is empty, so it is installed only if something needs it"
            yield warning(
                "unused-setting",
                f"addons.{name}",
                message,
                f"write `{name}: {{}}` to install it, or remove it",
            )


def _at(finding: Finding, file: Path | str | None, line: int | None) -> Finding:
    return replace(finding, file=str(file) if file else None, line=line)


def _located(finding: Finding, entries: Mapping[str, Entry], file: str | None) -> Finding:
    if finding.file:
        return finding
    key = finding.path if finding.path in entries else re.split(r"[.\[]", finding.path, maxsplit=1)[0]
    if entry := entries.get(key):
        return _at(finding, entry.file, line_of(entry.value, finding.path[len(key) :]) or entry.line)
    return _at(finding, file, None)
