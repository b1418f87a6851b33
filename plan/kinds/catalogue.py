"""Which description holds for a kind: the stack's own, or one that Hardpoint ships."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import yaml

from ...kube.objects import GroupKind, Json, keys_in
from ...spec.kinds import Kind
from ..model.kinds import CustomKind

_POD_WORDS = {"containers", "image", "nodeSelector", "podSpec", "podTemplate", "replicas", "tolerations"}
# Kinds that end in one of these words configure something else, by a convention that operators keep.
_SETTINGS = re.compile(
    r".*(Binding|Certificate|Class|Config|Configuration|Issuer|Monitor|Policy|Role|Route|Rule|Secret|Topic|User)"
)


def described(own: Mapping[str, Kind], key: GroupKind) -> CustomKind | None:
    group, kind = key
    if "." not in group:
        return None
    names = (f"{kind}.{group}", f"*.{group}")
    description = next((own[name] for name in names if name in own), None) or _shipped(*names)
    if description is None:
        return None
    # Most stacks need no JMESPath, and so do not wait for it.
    from .described import custom_kind

    return custom_kind(description)


def _shipped(*names: str) -> Kind | None:
    return next((Kind.model_validate(shipped()[name]) for name in names if name in shipped()), None)


@cache
def shipped() -> dict[str, Json]:
    found: dict[str, Json] = yaml.load(
        Path(__file__).with_name("shipped.yaml").read_bytes(), yaml.CSafeLoader
    )
    return found


def may_make_pods(obj: Json) -> bool:
    """Of a custom resource that nobody has described. Even one with an empty spec may."""
    return not _SETTINGS.fullmatch(obj["kind"]) or any(key in _POD_WORDS for key in keys_in(obj.get("spec")))
