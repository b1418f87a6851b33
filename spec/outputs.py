"""Pulumi's Outputs in a stack that is written in Python. They are told without loading Pulumi."""

import inspect
from typing import Any

from pydantic import WrapValidator

TAKE_OUTPUTS = frozenset(
    (
        "args",
        "cloud_init",
        "command",
        "env",
        "env_from_secrets",
        "image",
        "objects",
        "pod_spec",
        "ssh_keys",
        "values",
    )
)
"""The fields, of any model, that may hold them. Planning refuses one that the proof turns out to need."""


def is_output(value: Any) -> bool:
    return hasattr(type(value), "is_known") or inspect.isawaitable(value)


OR_OUTPUT = WrapValidator(lambda value, validate: value if is_output(value) else validate(value))
