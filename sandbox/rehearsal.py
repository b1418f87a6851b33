"""Any stack, rewritten for the sandbox: an ordinary existing cluster, with nodes shaped like its pools."""

from ..kube import names, quantity
from ..kube.objects import Json, filled, merged
from ..placement.pods import Lifetime
from ..placement.selectors import AT_RUN_TIME
from ..plan import Plan
from ..plan.installs import STAND_IN
from ..plan.shapes import Shape
from ..spec import ExistingCluster
from ..spec.gpu_operator import CONTAINER
from .credentials import CONTEXT
from .hardware import Hardware, node_manifest

_FEW = 3


def tolerates_devices(plan: Plan) -> bool:
    cluster = plan.site.stack.cluster
    return not isinstance(cluster, ExistingCluster) or cluster.extended_resource_toleration


def node_names(plan: Plan, pool: Shape) -> list[str]:
    """A large pool gets twice the nodes that its pods need, so the scheduler has room to spread them."""
    demands = (
        landing
        for landing in plan.proof.landings
        if landing.pools == (pool.name,) and landing.pod.lifetime is Lifetime.JOB
    )
    needed = plan.proof.capacity.nodes_used[pool.name] + sum(landing.pod.replicas for landing in demands)
    return pool.spec.nodes or [
        f"{pool.name[:56]}-{index + 1}" for index in range(min(pool.most, max(_FEW, 2 * needed)))
    ]


def nodes_for(plan: Plan) -> list[Json]:
    """They have hardware only. Labelling them is the program's job."""
    nodes = []
    for pool in plan.site.pools.values():
        shape, own = pool.nodes(), pool.hardware
        card = (own.card.pci_id or "10DE:0000") if own.card else ""
        hardware = Hardware(
            pool.spec.hypervisor or ("kvm" if own.virtualization is not False else ""),
            card,
            own.cards,
            own.nvlink,
        )
        for index, name in enumerate(node_names(plan, pool)):
            zone = {names.ZONE: shape.zones[index % len(shape.zones)]} if shape.zones else {}
            room = {"ephemeral-storage": 1024 * quantity.GI, **shape.allocatable}
            nodes.append(
                node_manifest(
                    name,
                    {names.ARCH: own.arch, **zone, **pool.spec.node_labels.get(name, {})},
                    room,
                    hardware,
                )
            )
    return nodes


def sandbox_config(plan: Plan) -> Json:
    """The stack's keys, without their prefix."""
    site, stack = plan.site, plan.site.stack
    config = stack.model_dump(by_alias=True, exclude_defaults=True, exclude={"acknowledge"})
    config["cluster"] = {
        "kind": "existing",
        "context": CONTEXT,
        "kubernetesVersion": stack.cluster.kubernetes_version,
    }
    config["cluster"] |= filled(extendedResourceToleration=tolerates_devices(plan) or None)
    config["pools"] = {name: _pool(plan, pool) for name, pool in site.pools.items()}
    config["addons"] = _addons(plan, config.get("addons", {}))
    for name, workload in config.get("workloads", {}).items():
        workload["kind"] = stack.workloads[name].kind
        workload |= {
            key: str(site.file(workload[key]).absolute()) for key in ("path", "script") if key in workload
        }
    return config


def runs_as_written(plan: Plan) -> bool:
    """Whether the stack file already describes the sandbox."""
    stack = plan.site.stack
    addons = stack.addons.model_dump(by_alias=True, exclude_defaults=True)
    on_sandbox = (
        isinstance(stack.cluster, ExistingCluster)
        and stack.cluster.context == CONTEXT
        and not stack.cluster.kubeconfig
    )
    local = all(
        addons.get(key, {}).get("source") and addons[key].get("mode") != "external"
        for key in _installed(plan)
    )
    return on_sandbox and local and all(pool.nodes for pool in stack.pools.values())


def _pool(plan: Plan, pool: Shape) -> Json:
    shape, own, nodes = pool.nodes(), pool.hardware, node_names(plan, pool)
    kept = {
        "role",
        "hypervisor",
        "cdi",
        "vms",
        "gpu",
        "devices",
        "taints",
        "spot",
        "kubernetes_version",
        "node_labels",
    }
    from_cloud = {
        k: v
        for k, v in shape.labels.items()
        if v != AT_RUN_TIME and k not in (*names.BETA, *names.BETA.values(), *pool.own_labels)
    }
    machine = filled(
        cpus=shape.allocatable["cpu"] / quantity.UNIT,
        memory=quantity.exact("memory", shape.allocatable["memory"]),
        storage=pool.spec.machine and pool.spec.machine.storage,
        arch=own.arch,
        virtualization=own.virtualization is not False,
        nvlink=own.nvlink,
        gpus={"pciId": own.card.pci_id or "10DE:0000", "count": own.cards} if own.card else None,
    )
    return merged(
        pool.spec.model_dump(by_alias=True, exclude_defaults=True, include=kept),
        filled(
            machine=machine,
            labels=from_cloud,
            zones=list(shape.zones),
            maxPods=pool.max_pods,
            gpu=pool.variant and {"variant": pool.variant.name},
        ),
        {"nodes": nodes} if nodes else {"count": 0},
    )


def _installed(plan: Plan) -> list[str]:
    """The add-ons that come from a chart or manifest."""
    return [
        b.subject.removeprefix("addons.")
        for b in plan.bundles
        if b.subject.startswith("addons.") and b.implied and b.name != "hyperlight"
    ]


def _addons(plan: Plan, written: Json) -> Json:
    """Nobody else installs anything in a sandbox. A local source is kept, so real charts can be tried."""
    addons = {
        key: {k: v for k, v in settings.items() if (k, v) != ("mode", "external")}
        for key, settings in written.items()
    }
    for key in _installed(plan):
        source = addons.setdefault(key, {}).get("source", STAND_IN)
        addons[key]["source"] = (
            STAND_IN if source == STAND_IN or "://" in source else str(plan.site.file(source).absolute())
        )
    if any(pool.variant is CONTAINER for pool in plan.site.pools.values()):
        addons["gpuOperator"]["driver"] = plan.site.gpu_driver
    return addons
