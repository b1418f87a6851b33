import shutil

import pytest

from support import ROOT
from support.engine import SANDBOX, project_on_sandbox
from support.stacks import T4, config, pool

NODES = {
    "gpu": pool(nodes=["gpu-1", "gpu-2"], card=T4, cards=4, cpus=64),
    "kvm": pool(nodes=["kvm-1"], hypervisor="kvm"),
    "mshv": pool(nodes=["mshv-1"], hypervisor="mshv"),
}


@pytest.mark.parametrize(
    ("example", "node", "device"),
    [("gpu-vms", "gpu-2", "devices.kubevirt.io/kvm"), ("typed-stack", "mshv-1", "hyperlight.dev/hypervisor")],
)
def test_it_deploys(tmp_path, example, node, device):
    with project_on_sandbox(tmp_path, config(NODES, SANDBOX)) as project:
        project.folder = shutil.copytree(ROOT / "examples" / example, tmp_path / example)
        project.pulumi("stack", "init", "lab")
        project.pulumi(
            "config", "set-all", "--plaintext", "context=hardpoint-sandbox", "--plaintext", "source=stand-in"
        )
        project.up()
        assert device in project.cluster.get(f"/api/v1/nodes/{node}")["status"]["allocatable"]
