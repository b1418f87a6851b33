"""Generates small whole clusters: pools in zones, and workloads with rules between them.

Every name that is not inside a namespace has HERE in it, so that many clusters can share a control plane.
Each stresses one or two themes, so that no rule hides behind another.
"""

import random
from dataclasses import dataclass, field

from hardpoint.kube.names import HOSTNAME, ZONE
from hardpoint.kube.objects import controller, manifest, required_nodes, storage_class
from support.stacks import config, manifests

HERE = "c-here"
ZONES = [f"{HERE}-{letter}" for letter in "abc"]
RACK = f"example.com/{HERE}-rack"
DISK, SHARE = "disk.csi.azure.com", "file.csi.azure.com"
SMALL_VM, ITS_DISKS = "Standard_D2s_v5", 4
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
HARDENED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


@dataclass
class Cluster:
    pools: dict
    workloads: list
    namespace: dict = field(default_factory=lambda: manifest("v1", "Namespace", HERE, labels={"own": "yes"}))
    others: list = field(default_factory=list)

    def stack(self):
        objects = (self.namespace, *self.others, *self.workloads)
        return config(self.pools, workloads={"all": manifests(*objects)})

    def add(self, kind, name, api_version="v1", namespace=HERE, **body):
        self.others.append(manifest(api_version, kind, name, namespace, **body))


def generate(seed, count):
    rng = random.Random(seed)
    return [random_cluster(rng, THEMES) for _ in range(count)]


def pod_spec(workload):
    return workload["spec"]["template"]["spec"]


def main_container(workload):
    return pod_spec(workload)["containers"][0]


def random_cluster(rng, themes):
    pools = {f"p{n}": _pool(rng, f"p{n}") for n in range(rng.choice([1, 2, 2, 3]))}
    cluster = Cluster(pools, [_workload(rng, f"w{n}", pools) for n in range(rng.randint(2, 4))])
    drawn = rng.choices(list(themes), list(themes.values()), k=rng.choice([1, 1, 2]))
    for theme in (theme for theme in themes if theme in drawn):
        theme(rng, cluster)
    return cluster


def _pool(rng, name):
    pool = {
        "machine": {"cpus": rng.choice([4, 4, 6]), "memory": "8Gi"},
        "labels": {"cluster": HERE},
        "taints": ["team=x:NoSchedule"] if name != "p0" and rng.random() < 0.4 else [],
    }
    count = rng.randint(2 if name == "p0" else 1, 4)
    if rng.random() < 0.5:
        pool["labels"][RACK] = rng.choice("12")
        return pool | {"count": count, "zones": sorted(rng.sample(ZONES, rng.choice([1, 2, 3, 3])))}
    labels = {f"{HERE}-{name}-{n}": {ZONE: rng.choice(ZONES), RACK: rng.choice("123")} for n in range(count)}
    return pool | {"nodes": list(labels), "nodeLabels": labels}


def _workload(rng, name, pools):
    requests = {"cpu": rng.choice(["250m", "500m", "1"]), "memory": rng.choice(["256Mi", "1Gi"])}
    spec = {
        "containers": [{"name": "main", "image": "guest", "resources": {"requests": requests}}],
        "nodeSelector": {"cluster": HERE},
    }
    if is_confined := rng.random() < 0.2:
        spec["nodeSelector"]["hardpoint.dev/pool"] = rng.choice(list(pools))
    if is_confined or rng.random() < 0.3:
        spec["tolerations"] = [{"key": "team", "operator": "Exists"}]
    labels = {"app": name, "tier": rng.choice(["front", "back"])}
    return controller("Deployment", name, HERE, spec, labels, replicas=rng.randint(1, 4))


def some(rng, cluster):
    return rng.sample(cluster.workloads, rng.choice([1, 1, 2]))


def _selecting(rng, workload, cluster):
    """Mostly itself, and sometimes its tier or another workload."""
    own, other = (each["metadata"]["labels"] for each in (workload, rng.choice(cluster.workloads)))
    labels = rng.choice([{"app": own["app"]}] * 2 + [{"tier": own["tier"]}, {"app": other["app"]}])
    return {"labelSelector": {"matchLabels": labels}}


def crowded(rng, cluster):
    for workload in cluster.workloads:
        main_container(workload)["resources"]["requests"] = {
            "cpu": rng.choice(["1", "1500m", "2", "2500m", "3"]),
            "memory": rng.choice(["1Gi", "3Gi", "5Gi"]),
        }


def _in_a_zone(rng, cluster):
    workload = rng.choice(cluster.workloads)
    zones = {"key": ZONE, "operator": "In", "values": rng.sample(ZONES, rng.choice([1, 2]))}
    pod_spec(workload).setdefault("affinity", {}).update(required_nodes([zones]))
    main_container(workload)["resources"]["requests"]["cpu"] = "2"


def _affinity(kind):
    def theme(rng, cluster):
        for workload in some(rng, cluster):
            term = _selecting(rng, workload, cluster) | {"topologyKey": rng.choice([HOSTNAME, ZONE, RACK])}
            term |= rng.choice(
                [{}] * 4
                + [{"namespaces": ["elsewhere"]}]
                + [
                    {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": HERE, "own": own}}}
                    for own in ("yes", "no")
                ]
            )
            pod_spec(workload).setdefault("affinity", {})[kind] = {REQUIRED: [term]}
            if kind == "podAffinity":
                main_container(workload)["resources"]["requests"]["cpu"] = rng.choice(["1", "2", "3"])

    return theme


anti_affinity = _affinity("podAntiAffinity")


def spread(rng, cluster):
    for workload in some(rng, cluster):
        workload["spec"]["replicas"] = rng.randint(2, 6)
        main_container(workload)["resources"]["requests"]["cpu"] = rng.choice(["500m", "2", "3"])
        constraints = pod_spec(workload)["topologySpreadConstraints"] = []
        for key in rng.sample([HOSTNAME, ZONE, RACK], rng.choice([1, 1, 2])):
            constraints.append(
                _selecting(rng, workload, cluster)
                | {"topologyKey": key, "maxSkew": rng.choice([1, 1, 2])}
                | {"whenUnsatisfiable": rng.choice(["DoNotSchedule"] * 7 + ["ScheduleAnyway"])}
                | rng.choice([{}, {"nodeTaintsPolicy": "Honor"}])
                # By any other key it would count the nodes of other clusters.
                | (rng.choice([{}, {"nodeAffinityPolicy": "Ignore"}]) if key == RACK else {})
            )
            if constraints[-1]["whenUnsatisfiable"] == "DoNotSchedule" and rng.random() < 0.2:
                constraints[-1]["minDomains"] = rng.choice([3, 4])


def host_ports(rng, cluster):
    for workload in some(rng, cluster):
        main_container(workload)["ports"] = [{"containerPort": 80, "hostPort": 80}]


def claim(class_name, modes="ReadWriteOnce", size="1Gi"):
    resources = {"requests": {"storage": size}}
    return {"accessModes": [modes], "storageClassName": class_name, "resources": resources}


def with_own_claims(workload, *claims):
    workload["kind"] = "StatefulSet"
    workload["spec"]["podManagementPolicy"] = "Parallel"
    templates = workload["spec"].setdefault("volumeClaimTemplates", [])
    for spec in claims:
        templates.append({"metadata": {"name": f"data{len(templates)}"}, "spec": spec})


def _shared_claim(rng, cluster):
    name = f"{HERE}-shared"
    cluster.others.append(storage_class(name, rng.choice([DISK, DISK, SHARE])))
    modes = rng.choice(["ReadWriteOnce"] * 3 + ["ReadWriteOncePod", "ReadWriteMany"])
    cluster.add("PersistentVolumeClaim", "shared", spec=claim(name, modes))
    for workload in some(rng, cluster):
        pod_spec(workload)["volumes"] = [{"name": "shared", "persistentVolumeClaim": {"claimName": "shared"}}]
        main_container(workload)["resources"]["requests"]["cpu"] = rng.choice(["500m", "2"])


def _zonal_disks(rng, cluster):
    name, mode = f"{HERE}-zonal", rng.choice(["Immediate", "WaitForFirstConsumer"])
    zones = rng.sample(ZONES, 1 if mode == "Immediate" else rng.choice([1, 2]))
    allowed = [{"matchLabelExpressions": [{"key": ZONE, "values": zones}]}]
    cluster.others.append(storage_class(name, DISK, volumeBindingMode=mode, allowedTopologies=allowed))
    workload = rng.choice(cluster.workloads)
    with_own_claims(workload, claim(name))
    main_container(workload)["resources"]["requests"]["cpu"] = rng.choice(["1", "2"])


def _local_volumes(rng, cluster):
    name, workload = f"{HERE}-local", rng.choice(cluster.workloads)
    cluster.others.append(storage_class(name, "kubernetes.io/no-provisioner"))
    places = [(HOSTNAME, node) for pool in cluster.pools.values() for node in pool.get("nodes", ())]
    for n in range(workload["spec"]["replicas"] + rng.choice([0, 1, 2])):
        key, value = rng.choice(places or [(ZONE, zone) for zone in ZONES])
        nodes = required_nodes([{"key": key, "operator": "In", "values": [value]}])["nodeAffinity"][REQUIRED]
        spec = {
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": rng.choice(["10Gi"] * 6 + ["1Gi"])},
            "storageClassName": name,
            "local": {"path": "/data"},
            "nodeAffinity": {"required": nodes},
        }
        cluster.add("PersistentVolume", f"{name}-{n}", namespace=None, spec=spec)
    with_own_claims(workload, claim(name, size="5Gi"))
    main_container(workload)["resources"]["requests"]["cpu"] = rng.choice(["1", "3"])


def _many_disks(rng, cluster):
    name = f"{HERE}-disks"
    cluster.others.append(storage_class(name, DISK))
    for pool in cluster.pools.values():
        del pool["machine"]
        pool["vmSize"] = SMALL_VM
    for workload in cluster.workloads:
        main_container(workload)["resources"]["requests"] = {"cpu": "100m"}
    for workload in some(rng, cluster):
        with_own_claims(workload, *[claim(name)] * rng.choice([2, 3]))


def _pod_security(rng, cluster):
    level = rng.choice(["baseline", "restricted"])
    cluster.namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] = level
    for workload in cluster.workloads:
        main_container(workload)["securityContext"] = dict(HARDENED)
    workload = rng.choice(cluster.workloads)
    of_pod, of_container = rng.choice(
        [
            ({}, {}),
            ({"hostPID": True}, {}),
            ({"volumes": [{"name": "host", "hostPath": {"path": "/"}}]}, {}),
            ({"volumes": [{"name": "nfs", "nfs": {"path": "/", "server": "nfs.example"}}]}, {}),
            ({"securityContext": {"sysctls": [{"name": "net.core.somaxconn", "value": "1"}]}}, {}),
            ({"securityContext": {"sysctls": [{"name": "net.ipv4.tcp_syncookies", "value": "1"}]}}, {}),
            ({"initContainers": [{"name": "init", "image": "guest"}]}, {}),
            ({}, {"runAsUser": 0}),
            ({}, {"allowPrivilegeEscalation": True}),
            ({}, {"seccompProfile": {"type": "Unconfined"}}),
            *(
                ({}, {"capabilities": {"drop": ["ALL"], "add": [c]}})
                for c in ("NET_BIND_SERVICE", "CHOWN", "NET_ADMIN")
            ),
        ]
    )
    pod_spec(workload).setdefault("volumes", []).extend(of_pod.pop("volumes", ()))
    pod_spec(workload).update(of_pod)
    main_container(workload)["securityContext"] |= of_container


def _limit_range(rng, cluster):
    limit = rng.choice(
        [
            {"type": "Container", "default": {"cpu": rng.choice(["500m", "1", "3"])}},
            {"type": "Container", "defaultRequest": {"cpu": rng.choice(["1", "3"])}},
            {"type": "Container", "max": {"cpu": rng.choice(["500m", "2"])}},
            {"type": "Container", "min": {"memory": rng.choice(["128Mi", "512Mi"])}},
            {"type": "Container", "default": {"cpu": "1"}, "maxLimitRequestRatio": {"cpu": rng.choice("24")}},
            {"type": "Pod", "min": {"cpu": "250m"}},
        ]
    )
    cluster.add("LimitRange", "limits", spec={"limits": [limit]})
    main_container(rng.choice(cluster.workloads))["resources"] = {"requests": {}}


def _quota(rng, cluster):
    hard = rng.choice(
        [
            {"pods": str(rng.randint(4, 12))},
            {rng.choice(["cpu", "requests.cpu"]): str(rng.randint(2, 8))},
            {"requests.memory": f"{rng.randint(3, 8)}Gi"},
            {"limits.memory": f"{rng.randint(6, 16)}Gi"},
        ]
    )
    scope = {"scopes": [rng.choice(["Terminating", "NotTerminating"])]} if rng.random() < 0.3 else {}
    cluster.add("ResourceQuota", "quota", spec={"hard": hard, **scope})
    for workload in cluster.workloads:
        if rng.random() < 0.85:
            main_container(workload)["resources"]["limits"] = {
                "memory": "5Gi" if rng.random() < 0.1 else "1Gi"
            }
            main_container(workload)["resources"]["requests"].pop("memory", None)


def _named_objects(rng, cluster):
    name = f"{HERE}-named"
    key, obj = rng.choice(
        [
            ("serviceAccountName", manifest("v1", "ServiceAccount", name, HERE)),
            ("priorityClassName", manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=0)),
            (
                "runtimeClassName",
                manifest(
                    "node.k8s.io/v1", "RuntimeClass", name, handler="own", overhead={"podFixed": {"cpu": "3"}}
                ),
            ),
        ]
    )
    pod_spec(rng.choice(cluster.workloads))[key] = name
    if rng.random() < 0.7:
        cluster.others.append(obj)


THEMES = {
    crowded: 3,
    _in_a_zone: 1,
    anti_affinity: 3,
    _affinity("podAffinity"): 2,
    spread: 5,
    host_ports: 1,
    _shared_claim: 2,
    _zonal_disks: 1,
    _local_volumes: 2,
    _many_disks: 1,
    _pod_security: 2,
    _limit_range: 2,
    _quota: 2,
    _named_objects: 1,
}
"""Each with how often it is drawn."""
