"""Which add-ons a stack installs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..kube.objects import Json
from ..kube.schema import Malformed, require
from ..spec.findings import Finding, error, listed, warning
from ..spec.manifests import Written
from .deferring import needed_values
from .model.addon import Addon
from .model.bundle import CHECK, Bundle, Hint, Owner, OwnerKind
from .model.context import PlanContext
from .result import Plan


def addon_bundles(context: PlanContext, workloads: Sequence[Bundle]) -> Iterator[Bundle]:
    needs = [
        (bundle.subject, obj, {key for addon in readers for key in (addon.key, *addon.implies(obj))})
        for bundle in workloads
        for obj in bundle.objects()
        if (readers := _readers(context, obj))
    ]
    for addon in context.addons:
        settings, owner = addon.settings(context.stack), Owner(OwnerKind.ADDON, addon.key)
        users = [(subject, obj) for subject, obj, keys in needs if addon.key in keys]
        pools = [pool.name for pool in context.pools.values() if addon.serves(pool)]
        if not (settings or users or pools):
            continue
        if faults := list(needed_values(context, addon)):
            yield Bundle("", addon.key, owner, findings=faults)
            continue
        try:
            require(getattr(settings, "values", {}), addon.values)
            bundle = replace(addon.bundle(context, [obj for _, obj in users]), after=addon.after)
        except Malformed as cause:
            message = f"a value has a shape that the chart does not take: {cause}"
            fault = error(
                "invalid-value", f"{owner.path}.values", message, "compare it with the chart's values.yaml"
            )
            yield Bundle("", addon.key, owner, findings=[fault])
            continue
        if settings and settings.mode == "external":
            yield _external(bundle)
        elif settings and settings.mode == "disabled":
            yield _disabled(bundle, pools, sorted({subject for subject, _ in users}))
        else:
            yield bundle


def inspections(context: PlanContext, bundles: Sequence[Bundle]) -> Iterator[Finding]:
    for bundle in bundles:
        for entry in (Written(r.inputs, r.origin) for r in bundle.resources if r.is_object):
            for addon in _readers(context, entry.obj):
                yield from map(entry.at, addon.inspect(entry.obj, bundle.subject))


def _readers(context: PlanContext, obj: Json) -> list[Addon]:
    """Only a custom resource has any, and its group has a dot."""
    return [addon for addon in context.addons if addon.reads(obj)] if "." in obj["apiVersion"] else []


def _external(bundle: Bundle) -> Bundle:
    """It is waited for and counted, as Hardpoint would have set it up, but never touched."""
    checks = [resource for resource in bundle.resources if resource.type == CHECK]
    return replace(bundle, resources=checks, implied=list(bundle.objects()))


def _disabled(bundle: Bundle, pools: Sequence[str], users: Sequence[str]) -> Bundle:
    path, fix = f"{bundle.subject}.mode", "set mode to managed, or to external if someone else installs it"
    findings = [
        error("addon-disabled", user, f"{user} needs {bundle.subject}, which is disabled", fix)
        for user in users
    ]
    if pools:
        findings.append(
            warning(
                "device-unavailable",
                path,
                f"{bundle.subject} is disabled, so {listed(pools)} gets none of its devices",
                fix,
            )
        )
    blocked = Hint(f"has no device plugin, since {bundle.subject} is disabled", f"in {bundle.subject}, {fix}")
    chains = [replace(chain, blocked=blocked) for chain in bundle.chains]
    return Bundle("", bundle.name, bundle.owner, chains=chains, findings=findings, provides=bundle.provides)


def needed_addons(plan: Plan, subject: str) -> Iterator[tuple[Bundle, str]]:
    """The add-ons that the plan installs and that `subject` cannot do without, each with what it is for."""
    devices = {
        name for each in plan.proof.eligible if each.planned.subject == subject for name in each.pod.requests
    }
    objects = [obj for bundle in plan.bundles if bundle.subject == subject for obj in bundle.objects()]
    addons = {Owner(OwnerKind.ADDON, addon.key): addon for addon in plan.context.addons}
    for bundle in (bundle for bundle in plan.bundles if bundle.owner in addons and bundle.installs):
        kinds = {obj["kind"] for obj in objects if addons[bundle.owner] in _readers(plan.context, obj)}
        if reasons := kinds or {name for chain in bundle.chains for name in chain.devices if name in devices}:
            yield bundle, listed(sorted(reasons))
