"""Holds a user's object against the shape that its reader expects, so that a fault in it is named.

Only `Malformed` blames the input. Any other exception is a fault of Hardpoint's own.
"""

from collections.abc import Iterator
from typing import Any

from .trees import Location
from .unknown import is_unknown

Shape = Any
"""A type; `[shape]` for a list; `{str: shape}` for a map; or a dict of fields, with `!` on those required."""

_NAMES = {bool: "true or false", dict: "a map", int: "a whole number", list: "a list", str: "text"}


class Malformed(ValueError):
    """Something in a user's object that Kubernetes or an operator would not take."""


def dotted(location: Location) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in location if step != "[key]")
    return "".join(steps).removeprefix(".")


def require(value: Any, shape: Shape, at: str = "") -> None:
    if fault := next(faults(value, shape, at), None):
        raise Malformed(fault)


def faults(value: Any, shape: Shape, at: str = "") -> Iterator[str]:
    expected: Any = shape if isinstance(shape, type) else type(shape)
    if expected not in (type(value), object):
        if not is_unknown(value):
            yield f"{at.lstrip('.') or 'it'} must be {_NAMES[expected]}"
    elif isinstance(shape, list):
        for index, item in enumerate(value):
            yield from faults(item, shape[0], f"{at}[{index}]")
    elif isinstance(shape, dict) and str in shape:
        for key, item in value.items():
            yield from faults(item, shape[str], f"{at}.{key}")
    elif isinstance(shape, dict):
        for field, inner in shape.items():
            if (key := field.removesuffix("!")) in value:
                yield from faults(value[key], inner, f"{at}.{key}")
            elif key != field:
                yield f"{at}.{key} is missing".lstrip(".")


def covers(shape: Shape, location: Location) -> bool:
    """Whether whoever reads `shape` reads the value at `location`."""
    if not location or isinstance(shape, type):
        return True
    key = location[0]
    inner = shape[0] if isinstance(shape, list) else shape.get(key, shape.get(f"{key}!", shape.get(str)))
    return inner is not None and covers(inner, location[1:])


_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
METADATA: Shape = {"namespace": str, "labels": dict, "annotations": dict}
RESOURCES: Shape = {"requests": dict, "limits": dict, "claims": [dict]}
PLACEMENT: Shape = {
    "nodeSelector": dict,
    "tolerations": [dict],
    "affinity": {
        "nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": list}]}},
        "podAffinity": {_REQUIRED: list},
    },
}
_CONTAINER: Shape = {"image": str, "env": [{"name!": str}], "resources": RESOURCES}
POD: Shape = PLACEMENT | {
    "containers": [_CONTAINER],
    "initContainers": [_CONTAINER],
    "imagePullSecrets": list,
    "resourceClaims": [dict],
}
