import json

import pytest

from hardpoint.kube.objects import merged
from hardpoint.kube.taints import Taint
from hardpoint.live.client import Cluster, ClusterError
from hardpoint.live.readiness import CHECKS, Failed, wait_for
from hardpoint.live.snapshot import pools_of
from hardpoint.live.survey import Survey, survey_findings
from hardpoint.live.taints import set_taint, taint_patch
from hardpoint.spec import Refused
from support.stacks import config, passing, pool

OURS, THEIRS = (
    Taint("team", "edge", "NoSchedule"),
    {"key": "repair", "effect": "NoExecute", "timeAdded": "2026-01-01T00:00:00Z"},
)


def node(name="a", labels=None, taints=(), **allocatable):
    status = {
        "allocatable": {"cpu": "16", "memory": "64Gi", "pods": "110"} | allocatable,
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    return {
        "metadata": {"name": name, "resourceVersion": "1", "labels": labels or {}},
        "spec": {"taints": list(taints)},
        "status": status,
    }


class Stub:
    """A cluster that serves fixed objects by the end of their path."""

    def __init__(self, **served):
        self.served = served

    def items(self, path, labels=""):
        return self.served.get(path.rpartition("/")[2], [])

    def get(self, path):
        return self.served.get(path.rpartition("/")[2])


def test_a_taint_comes_and_goes_and_theirs_stays():
    tainted = merged(node(taints=[THEIRS]), taint_patch(node(taints=[THEIRS]), OURS, present=True))
    assert tainted["spec"]["taints"] == [THEIRS, OURS.manifest()]
    assert (
        taint_patch(tainted, OURS._replace(value="new"), present=True)["spec"]["taints"][1]["value"] == "new"
    )
    assert taint_patch(tainted, OURS, present=False)["spec"]["taints"] == [THEIRS]


def test_someone_elses_equal_taint_is_neither_claimed_nor_removed():
    theirs = node(taints=[OURS.manifest()])
    assert (
        taint_patch(theirs, OURS, present=True) is None and taint_patch(theirs, OURS, present=False) is None
    )
    with pytest.raises(ClusterError, match="someone else's"):
        taint_patch(theirs, OURS._replace(value="other"), present=True)


def test_a_taint_added_meanwhile_survives_the_retry():
    class Racing(Stub):
        def send(self, method, path, body):
            if not self.served["a"]["spec"]["taints"]:
                self.served["a"] = node(taints=[THEIRS])
                raise ClusterError("conflict", 409)
            self.served["a"] = merged(self.served["a"], body)

    cluster = Racing(a=node())
    set_taint(cluster, "a", OURS, present=True)
    assert cluster.served["a"]["spec"]["taints"] == [THEIRS, OURS.manifest()]


@pytest.mark.parametrize(
    ("shape", "nodes", "namespace", "expected"),
    [
        (pool(nodes=["a"]), [node()], None, []),
        (pool(nodes=["a"]), [node("b")], None, ["error[unknown-node]"]),
        (pool(nodes=["a"]), [node(labels={"kubernetes.io/arch": "arm64"})], None, ["error[node-mismatch]"]),
        (pool(nodes=["a"]), [node(cpu="8", taints=[THEIRS])], None, ["warning[node-mismatch]"] * 2),
        (
            pool(nodes=["a"], taints=["repair=no:NoExecute"]),
            [node(taints=[THEIRS])],
            None,
            ["error[node-mismatch]"],
        ),
        (pool(1), [node()], None, ["error[node-mismatch]"]),
        (
            pool(1, hypervisor="kvm"),
            [node(labels={"hardpoint.dev/pool": "p"})],
            None,
            ["error[node-mismatch]"],
        ),
        (pool(nodes=["a"], hypervisor="kvm"), [node()], "hyperlight-system", ["error[already-installed]"]),
    ],
)
def test_the_survey(shape, nodes, namespace, expected):
    found = Survey("v1.35.1", nodes, [{"metadata": {"name": namespace or "default"}}])
    assert [
        f"{f.severity}[{f.code}]" for f in survey_findings(passing(config({"p": shape})), found)
    ] == expected


def test_a_ready_policy_is_not_enough_without_the_device():
    params = {"selector": "pool=p", "devices": {"nvidia.com/gpu": 2}, "taints": []}
    wait_for(Stub(nodes=[node(**{"nvidia.com/gpu": "2"}), node("b", taints=[THEIRS])]), "devices", params, 0)
    with pytest.raises(Failed, match=r"a advertises 1 of 2 nvidia\.com/gpu"):
        wait_for(Stub(nodes=[node(**{"nvidia.com/gpu": "1"})]), "devices", params, 0)
    with pytest.raises(Failed, match="no node with pool=p"):
        wait_for(Stub(), "devices", params, 0)


def test_kubevirt_is_not_ready_in_the_middle_of_an_upgrade():
    conditions = [
        {"type": kind, "status": str(kind == "Available")}
        for kind in ("Available", "Progressing", "Degraded")
    ]
    status = {"phase": "Deployed", "observedGeneration": 1, "conditions": conditions}
    waiting = [
        CHECKS["kubevirt"](Stub(kubevirts=[{"metadata": {"generation": n}, "status": status}]))
        for n in (1, 2)
    ]
    assert waiting[0] is None and "rolling out" in waiting[1]


def test_a_broken_kubeconfig_is_refused_without_quoting_it(tmp_path):
    (tmp_path / "config").write_text("users: [{token: hunter2")
    with pytest.raises(Refused, match="unknown-context") as refusal:
        Cluster("lab", str(tmp_path / "config"))
    assert "hunter2" not in str(refusal.value)


def test_a_snapshot_of_a_cluster_that_hardpoint_never_touched():
    aks = {"kubernetes.azure.com/agentpool": "gpupool", "kubernetes.azure.com/mode": "user", "team": "ml"}
    product = {"nvidia.com/gpu.product": "NVIDIA-A100-SXM4-80GB", "nvidia.com/gpu.count": "8"}
    spot = {"key": "kubernetes.azure.com/scalesetpriority", "value": "spot", "effect": "NoSchedule"}
    cordoned = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
    pools, findings = pools_of(
        [
            node("g1", aks | product, [spot], **{"nvidia.com/gpu": "8"}),
            node(
                "g2",
                aks | product | {"rack": "2"},
                [spot, cordoned],
                memory="65535Mi",
                **{"nvidia.com/gpu": "8"},
            ),
            node("m1", {"kubernetes.io/arch": "arm64"}, cpu="7900m", **{"rdma/hca": "1k"}),
            node("x1", **{"nvidia.com/gpu": "1"}),
        ]
    )
    assert pools["gpupool"] == {
        "machine": {"cpus": 16, "memory": "65535Mi", "gpus": {"pciId": "10DE:20B2", "count": 8}},
        "nodes": ["g1", "g2"],
        "gpu": {"variant": "container"},
        "labels": {"team": "ml"},
        "spot": True,
    }
    assert pools["nodes"] == {
        "machine": {"cpus": 7.9, "memory": "64Gi", "arch": "arm64"},
        "nodes": ["m1"],
        "devices": {"rdma/hca": "1000"},
    }
    assert [finding.path for finding in findings] == ["pools.gpu.machine.gpus.pciId"]
    passing(config(json.loads(json.dumps(pools))))


def test_a_snapshot_sees_through_mig_and_time_slicing():
    labels = {
        "gpu.product": "NVIDIA-A100-SXM4-40GB-MIG-1g.5gb",
        "gpu.count": "14",
        "mig.config": "all-1g.5gb",
        "gpu.replicas": "2",
    }
    sliced = node(
        "g", {f"nvidia.com/{key}": value for key, value in labels.items()}, **{"nvidia.com/gpu": "28"}
    )
    pools, findings = pools_of([sliced, node("w", {"kubernetes.io/os": "windows"})])
    assert passing(config(pools)).supply.devices("gpu") == {"nvidia.com/gpu": 28}
    assert list(pools) == ["gpu"] and "w is left out" in findings[0].message
