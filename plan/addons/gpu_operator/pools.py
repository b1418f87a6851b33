"""Each GPU pool's variant, and the labels that tell the operator."""

from collections.abc import Iterator
from dataclasses import replace

from ....spec.variants import CONTAINER, VARIANTS
from ...model.context import PlanContext
from ...model.pool import ResolvedPool
from ..gpus import default_variant, gpu_driver, operator_settings, vgpu_of
from ..labels import GPU_WORKLOAD, MIG_CONFIG, SHARING_CONFIG, VGPU_CONFIG
from .values import sharing_config


def with_variants(context: PlanContext) -> list[ResolvedPool]:
    usual, is_off = default_variant(context), operator_settings(context).mode == "disabled"
    pools = {
        name: replace(pool, variant=VARIANTS.get(pool.spec.gpu.variant or "", usual))
        if pool.hardware.card and not is_off
        else pool
        for name, pool in context.pools.items()
    }
    on_host = gpu_driver(replace(context, pools=pools)) == "host"
    return [
        replace(pool, host_driver=on_host).labelled(dict(_labels(pool))) if pool.hardware.card else pool
        for pool in pools.values()
    ]


def _labels(pool: ResolvedPool) -> Iterator[tuple[str, str]]:
    gpu = pool.spec.gpu
    if pool.variant:
        yield GPU_WORKLOAD, pool.variant.workload
    if pool.variant is CONTAINER and gpu.mig:
        yield MIG_CONFIG, gpu.mig
    if pool.variant is CONTAINER and gpu.time_slices:
        yield SHARING_CONFIG, sharing_config(gpu.time_slices)
    if vgpu := vgpu_of(pool):
        yield VGPU_CONFIG, vgpu.name
