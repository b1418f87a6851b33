"""What `up` makes sure of before a pool's workloads start: its devices are advertised, and they work."""

from collections.abc import Iterator

from ..kube.objects import Json, digest, merged
from ..spec.findings import unchecked
from .addons import ADDONS
from .aks.pools import node_selector
from .bundle import Bundle, Stage, check, submitted
from .installs import own_namespace
from .labels import REVISION
from .shapes import Shape
from .site import Site
from .supply import Supply
from .workloads import RETRY_IF_FAILED, annotated

SMOKE_NAMESPACE = "smoke-namespace"


def smoke_namespace(site: Site) -> str:
    return f"hardpoint-{site.slug}-smoke"


def readiness_bundles(site: Site, supply: Supply) -> Iterator[Bundle]:
    bundles = [_pool_readiness(site, supply, pool) for pool in site.pools.values() if supply.links[pool.name]]
    if any(resource.is_object for bundle in bundles for resource in bundle.resources):
        yield Bundle("Namespaces", SMOKE_NAMESPACE, "smokeTests", own_namespace(site, smoke_namespace(site)))
    yield from bundles


def revision_of(site: Site, supply: Supply, pool: Shape) -> str:
    """Changes when the pool or its add-ons do, but not when it scales."""
    images = [pod.images for pod in supply.links[pool.name]]
    return digest(node_selector(site, pool), pool.version, pool.own_labels, supply.devices(pool.name), images)


def _pool_readiness(site: Site, supply: Supply, pool: Shape) -> Bundle:
    name, devices, revision = f"ready-{pool.name}", supply.devices(pool.name), revision_of(site, supply, pool)
    if not pool.present:
        message = f"{pool.name} starts empty, so `up` neither waits for its devices nor tries them"
        return Bundle(
            "PoolReadiness",
            name,
            pool.path,
            findings=[
                unchecked("not-known-offline", pool.path, message, "run `hardpoint verify` once it has nodes")
            ],
        )
    advertised = check(
        f"pool/{pool.name}/devices",
        "devices",
        stage=Stage.FOUNDATION,
        selector=",".join(f"{key}={value}" for key, value in node_selector(site, pool).items()),
        devices=devices,
        nodes=pool.spec.nodes,
        taints=list(map(str, pool.taints)),
        revision=revision,
    )
    tests = (
        [obj for addon in ADDONS for obj in addon.smoke_test(site, pool, devices, smoke_namespace(site))]
        if site.stack.smoke_tests
        else []
    )
    return Bundle(
        "PoolReadiness",
        name,
        pool.path,
        [advertised, *(submitted(_rerun_on(revision, obj)) for obj in tests)],
    )


def _rerun_on(revision: str, obj: Json) -> Json:
    """A finished Job runs again only when its template changes."""
    if obj["kind"] != "Job":
        return obj
    return merged(
        annotated(obj, RETRY_IF_FAILED),
        {"spec": {"template": {"metadata": {"annotations": {REVISION: revision}}}}},
    )
