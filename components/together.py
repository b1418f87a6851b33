"""Components that one program declares alone, remembered so that each is proved beside those before it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import pulumi

from ..plan import Plan
from ..plan.installation import needed_addons
from ..plan.model.bundle import Bundle, Owner, OwnerKind
from ..spec import Addons, Finding, Stack, Waiver
from ..spec.findings import warning
from .engine import this_program

_OF_ADDONS = ("device-missing", "pod-too-large", "selector-unmatched")
"""What an earlier component may be accused of, if it described the add-ons otherwise."""


@dataclass
class Company:
    """The components on one cluster."""

    stack: Stack
    provider: pulumi.ProviderResource | None = None
    bundles: dict[object, Bundle] = field(default_factory=dict)
    addons: dict[str, Addons] = field(default_factory=dict)
    """By subject, as it described them."""
    waivers: list[Waiver] = field(default_factory=list)
    told: set[Finding] = field(default_factory=set)

    def is_for(self, stack: Stack, provider: pulumi.ProviderResource | None) -> bool:
        """Two clusters that have no name may be described alike, and then only their providers differ."""
        is_named = stack.cluster.model_fields_set & {"context", "name"}
        is_elsewhere = not is_named and provider and self.provider and provider is not self.provider
        return (stack.cluster, stack.pools) == (self.stack.cluster, self.stack.pools) and not is_elsewhere

    def join(self, plan: Plan, bundles: Iterable[Bundle], place: object = None) -> None:
        """`place` tells apart components of one name."""
        for bundle in bundles:
            self.addons[bundle.subject] = plan.context.stack.addons
            if bundle.owner.kind is OwnerKind.ADDON:
                self.bundles[bundle.owner] = replace(bundle, findings=())
            elif bundle.owner.kind is OwnerKind.WORKLOAD:
                owner = Owner(OwnerKind.CHECKED, bundle.subject)
                self.bundles[bundle.subject, place] = replace(bundle, owner=owner, findings=())
        self.waivers += (waiver for waiver in plan.context.stack.waivers if waiver not in self.waivers)

    def beside(self, subject: str, place: object) -> list[Bundle]:
        """One that is declared anew, as in a unit test, takes its own place."""
        return [bundle for key, bundle in self.bundles.items() if key != (subject, place)]

    def certain(self, plan: Plan, subject: str) -> list[Finding]:
        """What is found of `subject`, and what it does to the others."""
        at_odds = {other for other, addons in self.addons.items() if addons != plan.context.stack.addons}
        return [f for f in plan.findings if f.path not in at_odds - {subject} or f.code not in _OF_ADDONS]

    def undeclared(self, plan: Plan, subject: str) -> Iterator[Finding]:
        for addon, why in needed_addons(plan, subject):
            if addon.owner not in self.bundles:
                message = (
                    f"it needs {addon.subject} for {why}, and this program declares no {addon.component}"
                )
                fix = f"declare one, or if another stack does, set {addon.subject}.mode to external"
                yield warning("addon-undeclared", subject, message, fix)


_COMPANIES: WeakKeyDictionary[object, list[Company]] = WeakKeyDictionary()


def company_for(stack: Stack, provider: pulumi.ProviderResource | None) -> Company:
    companies = _COMPANIES.setdefault(this_program(), [])
    company = next((each for each in companies if each.is_for(stack, provider)), None)
    if company is None:
        companies.append(company := Company(stack))
    company.provider = company.provider or provider
    return company


def provider_in(opts: pulumi.ResourceOptions | None) -> pulumi.ProviderResource | None:
    """The Kubernetes provider that a component's children will get."""
    if opts is None:
        return None
    given = opts.providers.values() if isinstance(opts.providers, dict) else opts.providers or ()
    inherited = opts.parent.get_provider("kubernetes:core/v1:Pod") if opts.parent else None
    candidates = (opts.provider, *given, inherited)
    return next(
        (p for p in candidates if isinstance(p, pulumi.ProviderResource) and p.package == "kubernetes"), None
    )
