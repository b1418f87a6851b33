"""What must hold of a pool on any cluster."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from ..hardware.vm_sizes import VmSize, nearest_size, vm_sizes
from ..kube import names
from ..spec.findings import Finding, error, listed, unchecked, warning
from . import labels
from .shapes import Shape
from .site import Site

_AKS_ONLY = (
    "os_sku",
    "os_disk_type",
    "os_disk_size_gb",
    "encryption_at_host",
    "spot_max_price",
    "eviction_policy",
    "max_surge",
    "tags",
)


def unknown_sizes(site: Site) -> Iterator[Finding]:
    """Nothing else can be said of a pool until its hardware is known."""
    for pool in site.pools.values():
        if not pool.is_described:
            known = {size.name.removeprefix("Standard_"): size.name for size in vm_sizes().values()}
            near = names.nearest(str(pool.size_name).lower().removeprefix("standard_"), known)
            guess = f"did you mean {listed(map(known.get, near), last='or')}? If not, " if near else ""
            fix = f"{guess}describe it with machine: {{cpus, memory}}"
            yield error(
                "unknown-size",
                pool.hardware_path,
                f"{pool.size_name} is not in the catalogue of VM sizes",
                fix,
            )


def pool_findings(site: Site) -> Iterator[Finding]:
    owners: dict[str, str] = {}
    for pool in site.pools.values():
        yield from _labels(pool)
        yield from _hardware(pool)
        yield from _virtualization(pool)
        if pool.spec.kubernetes_version:
            yield from _version_skew(pool)
        if not pool.on_aks and (keys := pool.spec.was_set(*_AKS_ONLY)):
            message = f"{listed(keys)} shape only the pools that Hardpoint creates on AKS"
            yield warning("unused-setting", f"{pool.path}.{keys[0]}", message, "remove them")
        for node in pool.spec.nodes:
            if (owner := owners.setdefault(node, pool.name)) != pool.name:
                yield error(
                    "duplicate-node",
                    f"{pool.path}.nodes",
                    f"{node} is already in the pool {owner}",
                    "list it once",
                )
    if unmarked := [pool.name for pool in site.pools.values() if not pool.on_aks and not pool.spec.nodes]:
        message = f"the nodes of {listed(unmarked)} must carry their pool's labels and taints already"
        fix = "`pulumi preview` checks that they do; list them under nodes to have Hardpoint mark them"
        yield unchecked("unmarked-nodes", f"pools.{unmarked[0]}", message, fix)


def another_size(pool: Shape, suits: Callable[[VmSize], object], otherwise: str) -> str:
    """A fix that names the nearest VM size that would work."""
    size = nearest_size(pool.size, suits) if pool.size else None
    return f"use vmSize: {size.name}, the nearest size that would work" if size else otherwise


def _labels(pool: Shape) -> Iterator[Finding]:
    derived = {names.ARCH: pool.hardware.arch} | pool.own_labels
    for key, value in pool.spec.labels.items():
        if derived.get(key, value) != value or (names.is_under(key, labels.DOMAIN) and key not in derived):
            yield error(
                "reserved-label",
                f"{pool.path}.labels.{key}",
                f"{key} follows from the pool's other keys",
                "remove it",
            )


def _hardware(pool: Shape) -> Iterator[Finding]:
    size, machine = pool.size, pool.spec.machine
    if machine and machine.gpus and machine.gpus.pci_id.endswith(":0000"):
        message = (
            f"{machine.gpus.pci_id} is a placeholder, so the GPU's name, "
            "MIG layouts and profiles are not known"
        )
        finding = warning(
            "unknown-fact", f"{pool.hardware_path}.gpus.pciId", message, "take it from `lspci -nn`"
        )
        # VMs ask for a card by the name that follows from its id.
        yield replace(finding, severity="error") if pool.variant and pool.variant.for_vms else finding
    if size and machine:
        facts = {"cpus": size.cpus, "arch": size.arch, "virtualization": size.virtualization}
        differing = [key for key, fact in facts.items() if fact is not None and fact != getattr(machine, key)]
        if differing := differing + ["gpus"] * bool(size.gpus and not machine.gpus):
            message = (
                f"machine differs from the catalogue's {size.name} in {listed(differing)}, and is believed"
            )
            yield warning(
                "conflicting-settings", pool.hardware_path, message, "correct machine, or remove it"
            )
    elif size and (size.gpus is None or (size.gpus and not size.gpu_model)):
        message = f"no source says which GPUs {size.name} has"
        yield warning(
            "unknown-fact", pool.hardware_path, message, "describe it with machine: {cpus, memory, gpus}"
        )


def _virtualization(pool: Shape) -> Iterator[Finding]:
    if not (pool.spec.hypervisor or pool.runs_vms):
        return
    use = f"hypervisor: {pool.spec.hypervisor}" if pool.spec.hypervisor else "VMs"
    node = pool.size_name or "its machine"
    needs_gen2 = pool.spec.hypervisor == "mshv"
    fix = another_size(
        pool,
        lambda size: size.virtualization and (size.gen2 or not needs_gen2),
        "set machine.virtualization: true if the nodes have it, or use other nodes",
    )
    if pool.variant and pool.variant.for_vms and not pool.spec.hypervisor:
        use = f"the GPU variant {pool.variant.name}, which {pool.variant.purpose}"
        fix = "set gpu.variant: container" + (
            "; no GPU size on Azure can run VMs" if pool.size else f", or {fix}"
        )
    if pool.hardware.virtualization is False:
        yield error(
            "no-virtualization",
            pool.hardware_path,
            f"{pool.name} needs virtualization for {use}, and {node} has none",
            fix,
        )
    elif pool.hardware.virtualization is None:
        message = (
            f"{pool.name} needs nested virtualization for {use}, and no source says whether {node} has it"
        )
        yield warning("unknown-fact", pool.hardware_path, message, fix)


def _version_skew(pool: Shape) -> Iterator[Finding]:
    control_plane = pool.stack.cluster.kubernetes_version
    mine, theirs = names.version_of(pool.version), names.version_of(control_plane)
    behind = 2 if pool.on_aks else 3
    if mine[: len(theirs)] > theirs or mine[1] < theirs[1] - behind:
        message = f"a pool on {pool.version} cannot join a control plane on {control_plane}"
        fix = f"use a version from 1.{theirs[1] - behind} to {control_plane}"
        yield error("unsupported-version", f"{pool.path}.kubernetesVersion", message, fix)
