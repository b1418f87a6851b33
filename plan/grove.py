"""Grove, and the `podCliqueSet` workload."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

from ..kube.names import did_you_mean, is_dns_label
from ..kube.objects import Json, dig, filled, group_kind, manifest, merged, name_of
from ..kube.taints import tolerating
from ..spec import Grove, PodCliqueSet
from ..spec.findings import Finding, error, warning
from . import labels, pins
from .addon import Addon
from .bundle import Bundle, revised, submitted
from .installs import install_findings, own_namespace, release
from .operators import grove as operator
from .operators.mnnvl import in_one_clique
from .pod_specs import placement, pod_spec, pool_named
from .site import Site
from .workloads import workload_bundle

_GROUP_LABEL = f"{labels.DOMAIN}/nvlink-group"
_LONGEST_NAMES = 45


def _bundle(site: Site, sets: Sequence[Json]) -> Bundle:
    settings, driver = site.stack.addons.grove or Grove(), site.stack.addons.mnnvl
    nvlink = any(map(operator.names_a_group, sets)) or bool(driver and driver.mode != "disabled")
    ours = filled(
        config={"network": {"autoMNNVLEnabled": nvlink}}, tolerations=tolerating(site.operator_taints)
    )
    if site.mirror:
        registry = site.image(pins.GROVE_REGISTRY)
        ours |= {
            "image": {"repository": f"{registry}/grove-operator"},
            "crdInstaller": {"image": {"repository": f"{registry}/grove-install-crds"}},
            "deployment": {
                "env": [{"name": "GROVE_INIT_CONTAINER_IMAGE", "value": f"{registry}/grove-initc"}]
            },
        }
    values = merged(ours, settings.values)
    findings = list(install_findings(site, "grove", settings, pins.GROVE))
    if nvlink and not dig(values, "config", "network", "autoMNNVLEnabled"):
        message = "with autoMNNVLEnabled off, Grove rejects every set that uses mnnvl"
        findings.append(
            error("conflicting-settings", "addons.grove.values.config", message, "remove that value")
        )
    if nvlink and re.fullmatch(r"v?0\.1\.0-alpha\.[0-8]\b.*", settings.version or ""):
        message = f"Grove {settings.version} does not read {operator.GROUP}, which came in alpha.9"
        findings.append(error("unsupported-version", "addons.grove.version", message, "remove version"))
    if site.pull_secrets:
        message = "Grove's chart takes no pull secrets"
        findings.append(
            warning("not-mirrored", "addons.grove", message, "let the nodes pull its image without one")
        )
    resources = [
        *own_namespace(site, operator.NAMESPACE),
        release(site, settings, pins.GROVE, "grove", operator.NAMESPACE, values),
    ]
    implied = operator.chart_objects(values, settings.version or pins.GROVE.version)
    return Bundle("Grove", "grove", "addons.grove", resources, implied, findings=findings)


def _set_workload(site: Site, name: str, spec: PodCliqueSet) -> Bundle:
    path = f"workloads.{name}"

    def annotations(group: str | None) -> Json:
        return {operator.GROUP: group} if group else {}

    cliques = []
    for role, clique in spec.cliques.items():
        pool = pool_named(site, clique.pool, f"{path}.cliques.{role}") or pool_named(site, spec.pool, path)
        body = {
            "roleName": role,
            "replicas": clique.replicas,
            "podSpec": pod_spec(site, clique, placement(spec, pool, path)),
        }
        cliques.append(filled(name=role, annotations=annotations(clique.mnnvl), spec=body))
    groups = [
        filled(
            name=key, cliqueNames=group.cliques, replicas=group.replicas, annotations=annotations(group.mnnvl)
        )
        for key, group in spec.scaling_groups.items()
    ]
    ready = (
        {"pulumi.com/waitFor": f"jsonpath={{.status.availableReplicas}}={spec.replicas}"}
        if spec.replicas
        else {}
    )
    body = {"replicas": spec.replicas, "template": filled(cliques=cliques, podCliqueScalingGroups=groups)}
    pcs = manifest(
        "grove.io/v1alpha1",
        "PodCliqueSet",
        name,
        spec.namespace or "default",
        annotations=annotations(spec.mnnvl) | ready,
        spec=body,
    )

    # Grove injects the claim, but does not keep a domain's pods on one fabric.
    for entry in cliques:
        if group := operator.nvlink_group(pcs, entry):
            entry["labels"] = {_GROUP_LABEL: group}
            peers = {operator.PART_OF: name, _GROUP_LABEL: group}
            entry["spec"]["podSpec"] = in_one_clique(
                entry["spec"]["podSpec"], peers, same=[operator.REPLICA_INDEX]
            )
    idle = operator.names_a_group(pcs) and not any("labels" in entry for entry in cliques)
    findings = [
        warning(
            "unused-setting",
            f"{path}.mnnvl",
            f"mnnvl does nothing: no enrolled clique asks for {labels.GPU}",
            "remove it",
        )
    ] * idle

    # A clique's minAvailable is fixed at its first replica count, so that count is immutable too.
    immutable = (
        spec.mnnvl,
        {role: (c.mnnvl, c.replicas) for role, c in spec.cliques.items()},
        {k: (g.mnnvl, g.cliques) for k, g in spec.scaling_groups.items()},
    )
    images = [(site.image(clique.image), clique.platforms) for clique in spec.cliques.values()]
    return workload_bundle(name, [revised(submitted(pcs, timeout_minutes=20), *immutable)], images, findings)


def admission_faults(pcs: Json, path: str) -> Iterator[Finding]:
    """What Grove's webhook would reject, and one trap that it would not."""

    def rejected(message: str, fix: str) -> Finding:
        return error("grove-admission", path, f"PodCliqueSet {name_of(pcs)}: {message}", fix)

    cliques, groups = (
        pcs["spec"]["template"]["cliques"],
        pcs["spec"]["template"].get("podCliqueScalingGroups", []),
    )
    names, grouped = (
        [clique["name"] for clique in cliques],
        [name for group in groups for name in group["cliqueNames"]],
    )
    if "replicas" not in pcs["spec"]:
        message = f"PodCliqueSet {name_of(pcs)} gives no replicas, which Grove takes for 0"
        yield warning("grove-admission", path, message, "add spec.replicas")
    for name in dict.fromkeys(grouped):
        if name not in names:
            yield rejected(
                f"a scaling group lists {name}, which is no clique", did_you_mean(name, names, "remove it")
            )
        elif grouped.count(name) > 1:
            yield rejected(f"the clique {name} is in two scaling groups", "keep it in one")
    for first, second in combinations(names, 2):
        if first.endswith(second) or second.endswith(first):
            yield rejected(
                f"Grove matches cliques by the end of their names, and would confuse {first} with {second}",
                "rename one, so that neither ends in the other",
            )
    for layer in (pcs["metadata"], *cliques, *groups):
        group = dig(layer, "annotations", operator.GROUP)
        if group is not None and not is_dns_label(group):
            yield rejected(
                f"{operator.GROUP} is {group!r}",
                "use none, or a name of lower-case letters, digits and hyphens",
            )
        if dig(layer, "annotations", "grove.io/auto-mnnvl"):
            yield rejected("grove.io/auto-mnnvl is silently ignored", f"use {operator.GROUP}")
    for clique in cliques:
        pod = clique["spec"]["podSpec"]
        length = len(name_of(pcs) + operator.scaling_group_of(pcs, clique).get("name", "") + clique["name"])
        if length > _LONGEST_NAMES:
            yield rejected(
                "the names of the set, "
                f"the scaling group and the clique {clique['name']} total {length} characters",
                f"shorten them to {_LONGEST_NAMES}",
            )
        for key in sorted(pod.keys() & {"nodeName", "topologySpreadConstraints"}):
            yield rejected(f"the clique {clique['name']} sets {key}", "remove it")
        if pod.get("restartPolicy", "Always") != "Always":
            yield rejected(
                f"the clique {clique['name']} has restartPolicy {pod['restartPolicy']}", "remove it"
            )
        if not clique["spec"].get("roleName"):
            yield rejected(f"the clique {clique['name']} has no roleName", "add one")


def _is_set(obj: Json) -> bool:
    return group_kind(obj) == ("grove.io", "PodCliqueSet")


# With NVLink on, the operator exits unless the ComputeDomain CRD is served already.
ADDON = Addon(
    "grove",
    _bundle,
    reads=_is_set,
    values=operator.VALUES,
    after=["mnnvl"],
    workloads={"podCliqueSet": _set_workload},
    inspect=admission_faults,
)
