"""All that planning needs from outside the stack, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple

from ...kube.objects import Json
from ...spec.findings import Finding
from ...spec.reader import StackFile


class Source(NamedTuple):
    """Where an add-on's chart or manifest comes from: a URL, or an absolute path."""

    location: str
    contents: str | None = None
    """A digest of a local one's files. None if it is remote, or missing."""


class LiveCluster(NamedTuple):
    """What preview found there."""

    nodes: Mapping[str, Sequence[Json]]
    """By pool."""
    pods: Sequence[Json]
    """Those that run, and are not the stack's."""
    objects: Sequence[Json]
    """What pods may name, and what admits them."""
    is_whole: bool = True
    """Nothing but the stack is about to add to it."""


@dataclass(frozen=True)
class Resolved:
    source: StackFile
    today: date
    inputs: Mapping[str, Any] = field(default_factory=dict)
    """By workload, what its kind has read from files."""
    unreadable: Mapping[str, Sequence[Finding]] = field(default_factory=dict)
    """By workload, why its files could not be read."""
    sources: Mapping[str, Source] = field(default_factory=dict)
    """By add-on, the `source` that the stack names."""
    findings: Sequence[Finding] = ()
    outputs: Mapping[str, Any] = field(default_factory=dict)
    """Pulumi's Outputs, by the unknown value that stands for each in the stack."""
    fetched: Mapping[str, Sequence[Json]] = field(default_factory=dict)
    """By location, the objects of add-ons' manifests. Only a deployment fetches them."""
    live: LiveCluster | None = None
