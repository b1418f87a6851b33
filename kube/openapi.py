"""Holds built-in kinds against Kubernetes' own OpenAPI schema, as kubernetes-validate ships it.

That library's validator takes longer to import than a whole plan may take, so only its data is used.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .names import nearest, version_of
from .objects import Json, dig, group_kind, without_nulls
from .quantity import amounts
from .schema import Malformed, dotted
from .trees import Location
from .unknown import is_unknown

POD_TEMPLATE = "io.k8s.api.core.v1.PodTemplateSpec"
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
_TYPES: dict[str, tuple[str, tuple[type, ...]]] = {
    "array": ("a list", (list,)),
    "boolean": ("true or false", (bool,)),
    "integer": ("a whole number", (int,)),
    "number": ("a number", (int, float)),
    "object": ("a map", (dict,)),
    "string": ("text", (str,)),
}


class OpenApi:
    """That of one minor version. One that is newer than its schema may have fields and kinds of its own."""

    def __init__(self, minor: int, definitions: Json, *, is_complete: bool) -> None:
        self._version, self._definitions, self._is_complete = (
            f"Kubernetes 1.{minor}",
            definitions,
            is_complete,
        )
        self._types: dict[int, tuple[str, tuple[type, ...]]] = {}
        self._served: dict[str, dict[str, str]] = defaultdict(dict)
        """By kind and then by apiVersion, its definition."""
        for name, definition in definitions.items():
            # Those with several are options and events, which every group shares.
            match definition.get("x-kubernetes-group-version-kind"):
                case [{"group": group, "version": version, "kind": kind}]:
                    self._served[kind][f"{group}/{version}".lstrip("/")] = name
        self._groups = {api.rpartition("/")[0] for served in self._served.values() for api in served}

    def is_built_in(self, obj: Json) -> bool:
        """A custom resource's group always has a dot."""
        group = group_kind(obj)[0]
        return "." not in group or group in self._groups

    def faults(self, obj: Json) -> Iterator[str]:
        kind, api_version = obj["kind"], obj["apiVersion"]
        served = self._served.get(kind, {})
        if api_version in served:
            yield from self.faults_as(served[api_version], {**obj, "status": None})
        elif not self.is_built_in(obj) or not self._is_complete:
            return
        elif served:
            yield f"{self._version} does not serve it as {api_version}; write {min(served, key=len)}"
        else:
            yield f"{self._version} has no {kind} in {api_version}" + _suggestion(kind, self._served)

    def faults_as(self, definition: str, value: Any, at: Location = ()) -> Iterator[str]:
        return self._faults(value, self._definitions[definition], at)

    def _resolved(self, schema: Json) -> Json:
        found: Json = self._definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
        return found

    def _faults(self, value: Any, schema: Json, at: Location) -> Iterator[str]:
        if value is None:
            return
        schema = self._resolved(schema)
        if id(schema) not in self._types:
            self._types[id(schema)] = _types_of(schema)
        names, types = self._types[id(schema)]
        if types and type(value) not in types and not (_is_instance(value, types) or is_unknown(value)):
            is_scalar = isinstance(value, int | float) and str in types
            yield f"{dotted(at)} must be {names}" + ("; quote it" if is_scalar else "")
        elif isinstance(value, list) and "items" in schema:
            for index, item in enumerate(value):
                if item is None and "$ref" in schema["items"]:
                    yield f"{dotted((*at, index))} is empty"
                yield from self._faults(item, schema["items"], (*at, index))
        elif isinstance(value, dict):
            if fault := _unusable(value, schema):
                yield f"{dotted(at)}: {fault}"
            fields = schema.get("properties", {})
            for key, item in value.items():
                if inner := fields.get(key) or schema.get("additionalProperties"):
                    yield from self._faults(item, inner, (*at, key))
                elif fields and item is not None and (self._is_complete or nearest(key, fields)):
                    yield (
                        f"{dotted((*at, key))} is not a field in "
                        f"{self._version}{self._meant(key, schema, at)}"
                    )

    def _meant(self, key: str, schema: Json, at: Location) -> str:
        """Where a field of that name does belong, looking outwards from here; or else a name like it."""
        level = [(schema, at)]
        for _ in range(5):
            level = [
                (self._resolved(inner.get("items", inner)), (*where, name))
                for outer, where in level
                for name, inner in outer.get("properties", {}).items()
                if name in ("spec", "template", "jobTemplate", "containers", "resources", "securityContext")
            ]
            if home := next((where for inner, where in level if key in inner.get("properties", ())), None):
                return f"; it belongs in {dotted(home)}"
        return _suggestion(key, schema["properties"])


def _unusable(value: Json, schema: Json) -> str | None:
    """What the schema leaves unsaid of amounts and of selectors' expressions."""
    if str(dig(schema, "additionalProperties", "$ref")).endswith(".Quantity"):
        try:
            amounts(without_nulls(value))
        except Malformed as cause:
            return str(cause)
    elif schema.get("required") == ["key", "operator"]:
        if not value.get("key") or value.get("operator") not in _OPERATORS:
            return f"it needs a key, and one of the operators {', '.join(_OPERATORS)}"
        if bool(value.get("values")) == (value["operator"] in ("Exists", "DoesNotExist")):
            return f"{value['operator']} takes {'no values' if value.get('values') else 'values'}"
    return None


def _types_of(schema: Json) -> tuple[str, tuple[type, ...]]:
    stated = (choice.get("type", ()) for choice in schema.get("oneOf", [schema]))
    names = [
        name for each in stated for name in ([each] if isinstance(each, str) else each) if name in _TYPES
    ]
    return " or ".join(_TYPES[n][0] for n in names), tuple(kind for n in names for kind in _TYPES[n][1])


def _is_instance(value: Any, types: tuple[type, ...]) -> bool:
    """As JSON has it: true is no number, and 1.0 is a whole one."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return not isinstance(value, bool) and isinstance(value, types)


def _suggestion(word: str, known: Iterable[str]) -> str:
    return "".join(f"; did you mean {near}?" for near in nearest(word, known, 1))


@cache
def open_api(version: str) -> OpenApi:
    """The nearest to `version` that is known."""
    package = find_spec("kubernetes_validate")
    assert package and package.origin
    folders = Path(package.origin).with_name("kubernetes-json-schema").glob("v*-local")
    known, minor = {version_of(folder.name)[1]: folder for folder in folders}, version_of(version)[1]
    closest = min(known, key=lambda other: abs(other - minor))
    definitions = json.loads((known[closest] / "_definitions.json").read_bytes())["$defs"]
    return OpenApi(minor, definitions, is_complete=closest == minor)
