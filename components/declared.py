"""The one place where a plan's Kubernetes resources become Pulumi's."""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib.metadata import version
from itertools import groupby
from typing import Any, ClassVar

import pulumi

from ..plan.bundle import CHECK, REMOTE_MANIFEST, TAINT, Resource, Secret, submitted
from ..plan.installs import adapted
from .args import PlatformArgs, Proved, plan_alone, refusing
from .dynamic import Check, NodeTaint
from .fetch import fetch_manifest


class Declared(pulumi.ComponentResource):
    """Declares what was proved, stage by stage."""

    token: ClassVar[str]
    """Part of every child's URN, so it must never change. A user's subclass inherits it."""

    def __init__(self, name: str, proved: Proved, opts: pulumi.ResourceOptions | None) -> None:
        resources = sorted(expanded(proved), key=lambda resource: resource.stage)
        super().__init__(self.token, name, None, opts)
        # Children do not inherit depends_on, and destroy must see it on them to keep the order.
        earlier: Any = opts.depends_on if opts else None
        self.resources: list[pulumi.CustomResource] = []
        for _, stage in groupby(resources, key=lambda resource: resource.stage):
            earlier = [self._declare(resource, proved, earlier) for resource in stage]
            self.resources += earlier
        self.register_outputs({})

    def _declare(self, resource: Resource, proved: Proved, earlier: Any) -> pulumi.CustomResource:
        name, opts = proved.prefix + resource.name, child_options(self, resource, earlier)
        if resource.type in (CHECK, TAINT):
            assert proved.access
            return (Check if resource.type == CHECK else NodeTaint)(
                name, resource.inputs | proved.access.props(), opts
            )
        inputs = _filled_in(resource.inputs, proved) if proved.values else dict(resource.inputs)
        if inputs.get("kind") == "Secret":
            inputs |= {
                key: pulumi.Output.secret(inputs[key]) for key in ("data", "stringData") if key in inputs
            }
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
        return plan_alone(
            name, args, f"addons.{key}", addons=args.addons.model_copy(update={cls.field: own})
        )[1]


def child_options(parent: pulumi.Resource, resource: Resource, earlier: Any) -> pulumi.ResourceOptions:
    wait = f"{resource.timeout_minutes}m" if resource.timeout_minutes else None
    return pulumi.ResourceOptions(
        parent=parent,
        depends_on=earlier,
        protect=resource.protect or None,
        aliases=[pulumi.Alias(type_=token) for token in resource.former_types] or None,
        ignore_changes=list(resource.ignore) or None,
        replace_on_changes=list(resource.replace_on) or None,
        custom_timeouts=pulumi.CustomTimeouts(create=wait, update=wait) if wait else None,
    )


def expanded(proved: Proved) -> Iterator[Resource]:
    for resource in (resource for bundle in proved.bundles for resource in bundle.resources):
        if resource.type == REMOTE_MANIFEST:
            with refusing():
                objects = fetch_manifest(
                    resource.inputs["source"], resource.inputs.get("sha256"), f"addons.{resource.name}.source"
                )
            yield from map(submitted, adapted(objects, resource.inputs))
        elif resource.type != CHECK or proved.access:
            yield resource


def _filled_in(tree: Any, proved: Proved) -> Any:
    if isinstance(tree, Secret | str):
        return proved.values.get(tree, tree)
    if isinstance(tree, dict):
        return {key: _filled_in(value, proved) for key, value in tree.items()}
    return [_filled_in(item, proved) for item in tree] if isinstance(tree, Sequence) else tree


@cache
def sdk_version() -> str:
    return version("pulumi-kubernetes")
