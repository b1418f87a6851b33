"""Preview asks the cluster for others' pods and objects, and the sandbox provisions volumes."""

from hardpoint.kube.objects import holds, manifest
from support.engine import SANDBOX, eventually, project_on_sandbox
from support.stacks import config, manifests, own_pod, pool

PODS = "/api/v1/namespaces/default/pods"


def test_preview_counts_what_is_there_and_a_claim_gets_its_volume(tmp_path):
    big = [{"name": "main", "image": "example.com/app:1", "resources": {"requests": {"cpu": "10"}}}]
    database = own_pod("db", "StatefulSet", containers=big, serviceAccountName="db")
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    database["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim}]
    keys = config({"cpu": pool(nodes=["a"])}, SANDBOX, workloads={"db": manifests(database)})

    with project_on_sandbox(tmp_path, keys) as project:
        cluster = project.cluster
        eventually(lambda: cluster.get("/api/v1/namespaces/default/serviceaccounts/default"))
        cluster.send("POST", PODS, own_pod("theirs", containers=big))
        eventually(lambda: holds(cluster.get(f"{PODS}/theirs"), "Ready"))
        refusal = project.pulumi("preview", status=1)
        assert "error[no-capacity]" in refusal
        assert "error[missing-object]" in refusal

        cluster.send("DELETE", f"{PODS}/theirs")
        cluster.send(
            "POST", "/api/v1/namespaces/default/serviceaccounts", manifest("v1", "ServiceAccount", "db")
        )
        project.up()
        assert holds(cluster.get(f"{PODS}/db-0"), "Ready")
        assert len(cluster.items("/api/v1/persistentvolumes")) == 1
        # Its own pod now fills the node, and must not be counted against it.
        assert project.previewed() == []
