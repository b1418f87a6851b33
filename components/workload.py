"""A workload of any kind."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pulumi

from ..plan.workloads.namespaces import NAMESPACES
from ..spec.findings import error
from ..spec.stack import K6_TOKEN, SECRETS, AnyWorkload
from .args import DEFERRED_IMAGE, PlatformArgs, Proved, deferred_image, plan_alone, refuse
from .declared import Declared


@dataclass(frozen=True, kw_only=True)
class WorkloadArgs(PlatformArgs):
    workload: AnyWorkload
    image: pulumi.Input[str] | None = None
    """Overrides the workload's, and may be an Output. The workload's `platforms` still apply."""
    env: Mapping[str, pulumi.Input[str]] = field(default_factory=dict)
    """Added to the workload's, and may be Outputs."""
    k6_token: pulumi.Input[str] | None = None
    secrets: Mapping[str, pulumi.Input[str]] = field(default_factory=dict)
    """By the names that a chart's `secretValues` give."""


class Workload(Declared):
    """The workload's objects, named after the component, once its pods are proved to land."""

    token = "hardpoint:index:Workload"

    def __init__(
        self, name: str, args: WorkloadArgs | Proved, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        super().__init__(name, args if isinstance(args, Proved) else _alone(name, args), opts)


def _alone(name: str, args: WorkloadArgs) -> Proved:
    placeholders = {key: f"deferred.invalid/env/{key}" for key in args.env}
    deferred: dict[str, Any] = {"image": DEFERRED_IMAGE} if args.image is not None else {}
    deferred |= {"env": getattr(args.workload, "env", {}) | placeholders} if placeholders else {}
    if extra := sorted(deferred.keys() - type(args.workload).model_fields.keys()):
        raise refuse(
            [error("unknown-key", extra[0], f"a {args.workload.kind} has no {extra[0]}", "remove it")]
        )
    workloads = {name: args.workload.model_copy(update=deferred)}
    secrets = {K6_TOKEN: args.k6_token} | {f"{SECRETS}.{key}": value for key, value in args.secrets.items()}
    plan, proved = plan_alone(name, args, f"workloads.{name}", secrets, workloads=workloads)
    values = {**proved.values, **deferred_image(args.image, args.mirror)}
    values.update((placeholders[key], value) for key, value in args.env.items())
    return replace(
        proved, bundles=[*(b for b in plan.bundles if b.name == NAMESPACES), *proved.bundles], values=values
    )
