import json
import re

from hardpoint.kube.objects import labels_of
from support import HARDPOINT
from support.engine import SANDBOX, STAND_IN, eventually, project_on_sandbox
from support.stacks import A100, APP, T4, VM, config, lands, nvlink_pool, planned, pool, said, write_stack


def gpu_stack(variant, **keys):
    pools = {"cpu": pool(nodes=["cpu-1"]), "gpu": pool(nodes=["gpu-1"], card=T4, vms=True)}
    return config(
        pools, SANDBOX, addons={"gpuOperator": STAND_IN | {"variant": variant}, "kubevirt": STAND_IN}, **keys
    )


def test_the_flip_to_container_is_guarded_and_upgrades_in_place(tmp_path):
    def kubevirt():
        return project.cluster.items("/apis/kubevirt.io/v1/kubevirts")[0]

    def releases():
        secrets = project.cluster.items("/api/v1/namespaces/gpu-operator/secrets", "owner=helm")
        return {secret["metadata"]["name"]: secret["metadata"]["labels"]["status"] for secret in secrets}

    def refused_id():
        output = project.up(status=1)
        assert "destructive-change" in output
        return re.search(r"take-vm-gpus-\w+", output)[0]

    passthrough = gpu_stack("default", workloads={"desk": VM | {"gpus": 1}})
    with project_on_sandbox(tmp_path, passthrough) as project:
        # Even a first update that fails has given the GPUs to VMs.
        failing = APP | {"kind": "job", "env": {"SANDBOX_EXIT_CODE": 1}}
        project.write(
            gpu_stack("default", workloads={"desk": VM | {"gpus": 1}, "bad": failing | {"timeoutMinutes": 2}})
        )
        project.up(status=1)
        project.write(gpu_stack("container"))
        refused_id()

        project.up(passthrough)
        before = kubevirt()
        assert before["spec"]["configuration"]["developerConfiguration"]["featureGates"] == ["HostDevices"]
        assert "TU104GL_TESLA_T4" in str(before["spec"]["configuration"]["permittedHostDevices"])

        project.write(gpu_stack("container"))
        acknowledgement = refused_id()
        assert kubevirt() == before and releases() == {"sh.helm.release.v1.gpu-operator.v1": "deployed"}
        base = write_stack(tmp_path / "base.yaml", passthrough)
        assert acknowledgement in project.run(HARDPOINT, "plan", "--base", str(base), status=1)

        project.up(gpu_stack("container", acknowledge=[acknowledgement]))
        after = kubevirt()
        assert after["metadata"]["uid"] == before["metadata"]["uid"]
        assert "HostDevices" not in json.dumps(after["spec"])
        assert releases() == {
            "sh.helm.release.v1.gpu-operator.v1": "superseded",
            "sh.helm.release.v1.gpu-operator.v2": "deployed",
        }
        assert project.cluster.get("/api/v1/nodes/gpu-1")["status"]["allocatable"]["nvidia.com/gpu"] == "2"

        # Left in the file, the id covers no later flip.
        project.up(gpu_stack("default", acknowledge=[acknowledgement]))
        project.write(gpu_stack("container", acknowledge=[acknowledgement]))
        assert refused_id() != acknowledgement


def test_the_scheduler_has_one_channel_for_each_node(tmp_path):
    def stack(replicas, **keys):
        train = APP | {"pool": "nvl", "replicas": replicas, "mnnvl": True, "resources": {"nvidia.com/gpu": 1}}
        pools = {"cpu": pool(nodes=["cpu-1"]), "nvl": nvlink_pool(nodes=["nvl-1", "nvl-2"])}
        return config(
            pools,
            SANDBOX,
            addons={"gpuOperator": STAND_IN, "mnnvl": STAND_IN},
            workloads={"train": train},
            **keys,
        )

    assert lands(planned(stack(2)), "train") == {"train": ["nvl"]}
    assert "channel" in said(stack(3), "error", "no-capacity")
    with project_on_sandbox(tmp_path, stack(2)) as project:
        project.up()
        claims = project.cluster.items("/apis/resource.k8s.io/v1/namespaces/default/resourceclaims")
        results = [
            result for claim in claims for result in claim["status"]["allocation"]["devices"]["results"]
        ]
        assert sorted((result["pool"], result["device"]) for result in results) == [
            ("nvl-1", "channel-0"),
            ("nvl-2", "channel-0"),
        ]

        project.run("kubectl", "scale", "deployment/train", "--replicas=3")
        eventually(
            lambda: (
                "cannot allocate all claims" in str(project.cluster.items("/api/v1/namespaces/default/pods"))
            )
        )
        report = project.verify(1)
        assert sorted(pod["phase"] for pod in report["pods"] if pod["name"].startswith("train")) == [
            "Pending",
            "Running",
            "Running",
        ]


def test_mig_is_added_after_the_operator_has_labelled_the_node(tmp_path):
    def stack(**gpu):
        pools = {
            "gpu": pool(nodes=["gpu-1"], card=A100, gpu={"variant": "container", **gpu}, labels={"team": "a"})
        }
        return config(pools, SANDBOX, addons={"gpuOperator": STAND_IN})

    with project_on_sandbox(tmp_path, stack()) as project:
        project.up()
        project.run("kubectl", "label", "node", "gpu-1", "nvidia.com/mig.config=all-disabled")
        project.up(stack(mig="all-1g.10gb"))
        assert labels_of(project.cluster.get("/api/v1/nodes/gpu-1"))["nvidia.com/mig.config"] == "all-1g.10gb"
        project.run("kubectl", "label", "node", "gpu-1", "team=theirs", "--overwrite")
        assert "conflict" in project.up(status=1)
