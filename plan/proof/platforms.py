"""The scheduler does not look at images, so a pod can land where its own cannot run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...kube.images import BOTH, Image
from ...kube.names import ARCH, OS
from ...kube.objects import dig
from ...kube.unknown import is_unknown
from ...placement.filters import barriers
from ...spec.findings import Finding, error, listed, warning
from ..model.bundle import OwnerKind
from ..model.context import PlanContext
from ..model.pods import EligiblePools

_EVERYWHERE = ("docker.io/library/alpine", "docker.io/library/busybox")


def platform_findings(context: PlanContext, eligible: EligiblePools) -> Iterator[Finding]:
    yield from _architectures(context, eligible)
    yield from _systems(context, eligible)


def _systems(context: PlanContext, eligible: EligiblePools) -> Iterator[Finding]:
    """A pod is taken to be for Linux, unless it says otherwise, or its selectors and tolerations do."""
    pod, systems = eligible.pod, {name: context.pools[name].os for name in eligible.pools}
    stated, is_confined = dig(pod.spec, "os", "name"), set(systems.values()) == {"windows"}
    linux = (pool.nodes() for pool in context.pools.values() if pool.os != "windows")
    is_meant = is_confined and all(any(barriers(pod.constraints, nodes)) for nodes in linux)
    own = stated or ("windows" if is_meant else "linux")
    if others := [name for name, system in systems.items() if system != own]:
        message = (
            f"{pod.name} can land on {listed(others)}, which runs {systems[others[0]]}, and is for {own}"
        )
        keep_off = context.kind_of(eligible.planned.written).keep_off or f"add nodeSelector: {{{OS}: {own}}}"
        finding = error("wrong-os", eligible.planned.subject, message, f"{keep_off}, or taint that pool")
        yield finding if stated and len(others) == len(systems) else replace(finding, severity="warning")


def _architectures(context: PlanContext, eligible: EligiblePools) -> Iterator[Finding]:
    planned, pod = eligible.planned, eligible.pod
    pools_by_arch: dict[str, list[str]] = {}
    for name in eligible.pools:
        pools_by_arch.setdefault(context.pools[name].hardware.arch, []).append(name)
    for image in pod.images:
        built_for = planned.bundle.platforms.get(image) or _platforms_of(context, image)
        for arch, pools in pools_by_arch.items():
            if built_for and arch not in built_for:
                message = (
                    f"{pod.name} can land on {listed(pools)}, which is {arch}, "
                    f"and {image} is built only for {listed(built_for)}"
                )
                keep_off = (
                    context.kind_of(planned.written).keep_off
                    or f"add nodeSelector: {{{ARCH}: {built_for[0]}}}"
                )
                if planned.owner.kind is OwnerKind.ADDON:
                    keep_off = f"a version of {planned.subject} that has one"
                yield error(
                    "wrong-architecture",
                    planned.subject,
                    message,
                    f"use an image built for {arch} too, or {keep_off}",
                )
            elif not built_for and arch != "amd64":
                message = (
                    f"{pod.name} can land on {listed(pools)}, which is {arch}, "
                    f"and the platforms of {'its image' if is_unknown(image) else image} are not known"
                )
                yield warning(
                    "unknown-architecture",
                    planned.subject,
                    message,
                    "list them under platforms; `docker manifest inspect` shows them",
                )


def _platforms_of(context: PlanContext, name: str) -> Sequence[str]:
    """Those of an image that Hardpoint knows, or nothing."""
    image = Image.parse(name.removeprefix(f"{context.mirror}/"))
    if image.repository in _EVERYWHERE:
        return BOTH
    return next(filter(None, (addon.platforms(image) for addon in context.addons)), ())
