"""What `up` makes sure of before a pool's workloads start: its devices are advertised, and they work."""

from collections.abc import Iterator
from dataclasses import replace

from ...kube.objects import Json, annotated, digest, merged
from ...spec.findings import unchecked
from ..model.bundle import Bundle, Owner, OwnerKind, Stage, check
from ..model.context import PlanContext
from ..model.inventory import PoolInventory
from ..model.labels import REVISION
from ..model.pool import ResolvedPool
from ..workloads.built_in import RETRY_IF_FAILED
from ..workloads.namespaces import own_namespace

SMOKE_NAMESPACE = "smoke-namespace"


def smoke_namespace(context: PlanContext) -> str:
    return f"hardpoint-{context.slug}-smoke"


def readiness_bundles(context: PlanContext, inventory: PoolInventory) -> Iterator[Bundle]:
    bundles = [
        _pool_readiness(context, inventory, pool)
        for pool in context.pools.values()
        if inventory.links[pool.name]
    ]
    if any(resource.is_object for bundle in bundles for resource in bundle.resources):
        yield Bundle(
            "Namespaces",
            SMOKE_NAMESPACE,
            Owner(OwnerKind.STACK, "smokeTests"),
            own_namespace(context, smoke_namespace(context)),
        )
    yield from bundles


def revision_of(context: PlanContext, inventory: PoolInventory, pool: ResolvedPool) -> str:
    """Changes when the pool or its add-ons do, but not when it scales."""
    images = [pod.images for pod in inventory.links[pool.name]]
    return digest(
        context.cloud.selector(context, pool),
        pool.version,
        pool.own_labels,
        inventory.devices(pool.name),
        images,
    )


def _pool_readiness(context: PlanContext, inventory: PoolInventory, pool: ResolvedPool) -> Bundle:
    name, devices = f"ready-{pool.name}", inventory.devices(pool.name)
    revision = revision_of(context, inventory, pool)
    if not pool.present:
        message = f"{pool.name} starts empty, so `up` neither waits for its devices nor tries them"
        return Bundle(
            "PoolReadiness",
            name,
            pool.owner,
            findings=[
                unchecked("not-known-offline", pool.path, message, "run `hardpoint verify` once it has nodes")
            ],
        )
    advertised = check(
        f"pool/{pool.name}/devices",
        "devices",
        stage=Stage.FOUNDATION,
        selector=",".join(f"{key}={value}" for key, value in context.cloud.selector(context, pool).items()),
        devices=devices,
        nodes=pool.spec.nodes,
        taints=list(map(str, pool.taints)),
        revision=revision,
    )
    tests = (
        [
            test
            for addon in context.addons
            for test in addon.smoke_test(context, pool, devices, smoke_namespace(context))
        ]
        if context.stack.smoke_tests
        else []
    )
    return Bundle(
        "PoolReadiness",
        name,
        pool.owner,
        [advertised, *(replace(test, inputs=_rerun_on(revision, test.inputs)) for test in tests)],
    )


def _rerun_on(revision: str, obj: Json) -> Json:
    """A finished Job runs again only when its template changes."""
    if obj["kind"] != "Job":
        return obj
    return merged(
        annotated(obj, RETRY_IF_FAILED),
        {"spec": {"template": {"metadata": {"annotations": {REVISION: revision}}}}},
    )
