"""The one place where a plan's Kubernetes resources become Pulumi's."""

from collections.abc import Callable, Sequence
from functools import cache
from importlib.metadata import version
from itertools import groupby
from typing import Any, ClassVar

import pulumi

from ..kube.objects import annotated
from ..plan import Plan
from ..plan.model.bundle import CHECK, NAMESPACE, NODE_MARKS, NODE_PATCH, TAINT, Resource
from ..plan.model.labels import STACK
from ..plan.model.secrets import Secret, concealed
from ..spec import ExistingCluster, Refused
from ..spec.findings import errors
from .args import PlatformArgs, Proved, plan_alone, refuse
from .dynamic import Check, NodeMarks, NodeTaint
from .engine import is_mocked, stack_name, survey_of

_DYNAMIC: dict[str, Callable[..., pulumi.CustomResource]] = {
    CHECK: Check,
    NODE_MARKS: NodeMarks,
    TAINT: NodeTaint,
}


class Declared(pulumi.ComponentResource):
    """Declares what was proved, stage by stage."""

    token: ClassVar[str]
    """Part of every child's URN, so it must never change. A user's subclass inherits it."""

    def __init__(self, name: str, proved: Proved, opts: pulumi.ResourceOptions | None) -> None:
        resources = [
            r for bundle in proved.bundles for r in bundle.resources if r.type != CHECK or proved.access
        ]
        resources.sort(key=lambda resource: resource.stage)
        super().__init__(self.token, name, None, opts)
        # Children do not inherit depends_on, and destroy must see it on them to keep the order.
        earlier: Any = proved.after or (opts.depends_on if opts else None)
        self.resources: list[pulumi.CustomResource] = []
        for _, stage in groupby(resources, key=lambda resource: resource.stage):
            earlier = [self._declare(resource, proved, earlier) for resource in stage]
            self.resources += earlier
        self.register_outputs({})

    def _declare(self, resource: Resource, proved: Proved, earlier: Any) -> pulumi.CustomResource:
        name, opts = proved.prefix + resource.name, child_options(self, resource, earlier)
        if resource.type in _DYNAMIC:
            assert proved.access
            owner = {"stack": stack_name()} if resource.type == NODE_MARKS else {}
            return _DYNAMIC[resource.type](name, resource.inputs | owner | proved.access.props(), opts)
        inputs = _filled_in(resource.inputs, proved) if proved.values else resource.inputs
        inputs = concealed(inputs, pulumi.Output.secret)
        if resource.type in (NODE_PATCH, NAMESPACE):
            inputs = annotated(inputs, {STACK: stack_name()})
        if resource.wait_for and not proved.access:
            inputs = annotated(inputs, {"pulumi.com/waitFor": resource.wait_for})
        # Names are fixed, so a replacement must delete first: afterwards it would delete the new object.
        opts.delete_before_replace = True
        opts.version = sdk_version()
        return pulumi.CustomResource(resource.type, name, inputs, opts)


class AddonComponent(Declared):
    """An add-on, which its `args.addons` configure."""

    field: ClassVar[str]
    settings: ClassVar[type]

    def __init__(
        self, name: str, args: PlatformArgs | Proved, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        super().__init__(name, args if isinstance(args, Proved) else self.alone(name, args), opts)

    @classmethod
    def alone(cls, name: str, args: PlatformArgs, **settings: Any) -> Proved:
        own = (getattr(args.addons, cls.field) or cls.settings()).model_copy(update=settings)
        key = type(args.addons).model_fields[cls.field].alias
        plan, proved = plan_alone(
            name, args, f"addons.{key}", addons=args.addons.model_copy(update={cls.field: own})
        )
        if isinstance(args.cluster, ExistingCluster) and not is_mocked():
            _require_no_other_owner(plan, f"addons.{key}")
        return proved


def _require_no_other_owner(plan: Plan, subject: str) -> None:
    from ..live.owners import ownership_findings

    try:
        found = survey_of(plan.context)[1]
    except Refused as refusal:
        # A program may reach the cluster through its provider alone.
        pulumi.log.warn(f"it is not known whether another stack has {subject}: {refusal.findings[0].message}")
        return
    if faults := [f for f in errors(ownership_findings(plan, found, stack_name())) if f.path == subject]:
        raise refuse(faults)


def child_options(parent: pulumi.Resource, resource: Resource, earlier: Any) -> pulumi.ResourceOptions:
    wait = f"{resource.timeout_minutes}m" if resource.timeout_minutes else None
    return pulumi.ResourceOptions(
        parent=parent,
        depends_on=earlier,
        retain_on_delete=resource.retain or None,
        protect=resource.protect or None,
        aliases=[pulumi.Alias(type_=token) for token in resource.former_types] or None,
        ignore_changes=list(resource.ignore) or None,
        replace_on_changes=list(resource.replace_on) or None,
        custom_timeouts=pulumi.CustomTimeouts(create=wait, update=wait) if wait else None,
    )


def _filled_in(tree: Any, proved: Proved) -> Any:
    if isinstance(tree, Secret | str):
        return proved.values.get(tree, tree)
    if isinstance(tree, dict):
        return {key: _filled_in(value, proved) for key, value in tree.items()}
    return [_filled_in(item, proved) for item in tree] if isinstance(tree, Sequence) else tree


@cache
def sdk_version() -> str:
    return version("pulumi-kubernetes")
