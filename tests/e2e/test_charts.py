"""A chart through the real engine and Helm, in a stack that extends a base."""

import base64
import json
import shutil

from hardpoint.kube.objects import labels_of, manifest
from support import HARDPOINT
from support.engine import SANDBOX, eventually, project_on_sandbox
from support.stacks import CHART, config, manifests, pool, write_stack

POOLS = {"cpu": pool(nodes=["a"]), "edge": pool(nodes=["b", "c"], taints=["edge=yes:NoSchedule"])}
INSIDE = "/api/v1/namespaces/shop"
WIDGET = manifests(manifest("example.com/v1", "WidgetConfig", "one"), after="shop")
SHOP = {
    "kind": "helm",
    "chart": "chart",
    "namespace": "shop",
    "pool": "edge",
    "secretValues": {"password": "shop"},
}


def test_a_chart_is_installed_on_its_pool_upgraded_and_removed(tmp_path):
    with project_on_sandbox(tmp_path, config(POOLS, SANDBOX)) as project:
        cluster, chart = project.cluster, shutil.copytree(CHART["chart"], project.folder / "chart")
        write_stack(
            project.folder / "base.yaml", config(POOLS, SANDBOX, workloads={"shop": SHOP, "widget": WIDGET})
        )

        def up(**workloads):
            project.write({"extends": "base.yaml", "workloads": workloads})
            project.pulumi("config", "set", "--secret", "--path", "hardpoint:secrets.shop", "hunter2")
            assert "hunter2" not in project.up() + json.dumps(project.state())

        def pools_of(name):
            nodes = {node["metadata"]["name"]: node for node in cluster.items("/api/v1/nodes")}
            pods = [
                pod for pod in cluster.items(f"{INSIDE}/pods") if pod["metadata"]["name"].startswith(name)
            ]
            return sorted({labels_of(nodes[pod["spec"]["nodeName"]])["hardpoint.dev/pool"] for pod in pods})

        up()
        proved = json.loads(project.run(HARDPOINT, "plan", "--json"))["placements"]
        assert {p["pod"]: p["pools"] for p in proved} == {
            name: pools_of(name) for name in ("shop-web", "shop-migrate", "shop-agent")
        }
        assert (pools_of("shop-web"), pools_of("shop-test")) == (["edge"], [])
        assert base64.b64decode(cluster.get(f"{INSIDE}/secrets/shop")["data"]["password"]) == b"hunter2"
        assert cluster.get("/apis/example.com/v1/namespaces/default/widgetconfigs/one")
        assert project.verify(0)["ok"]
        cluster.send("DELETE", "/apis/apps/v1/namespaces/shop/deployments/shop-web")
        assert "shop/shop-web does not exist" in str(project.verify(1))

        template = chart / "templates/shop.yaml"
        template.write_text(template.read_text().replace("web:1", "web:2"))
        up(shop={"values": {"web": {"replicas": 2}}})
        web = cluster.get("/apis/apps/v1/namespaces/shop/deployments/shop-web")
        assert (web["status"]["updatedReplicas"], "web:2" in json.dumps(web["spec"])) == (2, True)
        assert project.previewed() == []

        up(shop=None, widget=None)
        eventually(lambda: not pools_of("shop-web") and not pools_of("shop-agent"))
