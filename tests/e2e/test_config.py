"""Pulumi and the `hardpoint` command read a stack into the same values."""

import pytest

from hardpoint.sandbox.cluster import Sandbox
from hardpoint.sandbox.toolchain import pulumi_programs
from hardpoint.sandbox.workspace import SALT, Workspace, tool_env
from hardpoint.spec import read_stack
from support.engine import Project, new_project

PROGRAM = """\
import pathlib
from hardpoint.stacks import config
config.read_entries = lambda path: ({}, [])  # nothing but what the engine passes
pathlib.Path("seen.json").write_text(config.configured_stack().stack.model_dump_json())
"""
TYPED = f"""\ufeffencryptionsalt: {SALT}
config:
  cluster: {{kind: AKS, location: West US 3, kubernetesVersion: v1.35}}
  hardpoint:pools:
    z: &base
      vmSize: standard_d4s_v5
      count: "2"
      labels: {{fast: True, rack: 7, share: 0.5, answer: no, 9: on, blank: }}
      zones: [2, "1"]
      taints:
    a: {{<<: *base, count: 0x10, role: System, spotMaxPrice: 1e-2}}
  hardpoint:workloads:
    web: {{kind: Deployment, image: x, env: {{Z: $(A), A: 1}}, resources: {{memory: 1024Mi, cpu: 0.50}}}}
    own:
      kind: manifests
      objects: [{{apiVersion: v1, kind: X, metadata: {{name: x}}, z: [0644, 1.0, ~], a: }}]
  hardpoint:waivers:
""".replace("\n", "\r\n")


@pytest.fixture
def project(tmp_path):
    folder = new_project(tmp_path / "project")
    sandbox = Sandbox(tmp_path)
    project = Project(folder, Workspace(folder, tool_env(sandbox, pulumi_programs())).environment(), sandbox)
    (folder / "__main__.py").write_text(PROGRAM)
    with (folder / "Pulumi.yaml").open("a") as file:
        file.write(
            "  hardpoint:addons:\n    value: {k6: {mode: External}}\n  smokeTests: {default: "
            "false}\n  hardpoint:mirror: example.com/m\n"
        )
    project.pulumi("stack", "init", "dev")
    (folder / "Pulumi.dev.yaml").write_text(TYPED, newline="")
    return project


def assert_read_alike(project):
    stack = read_stack(project.folder / "Pulumi.dev.yaml").stack
    project.pulumi("preview")
    assert (project.folder / "seen.json").read_text() == stack.model_dump_json()
    return stack


def test_a_file_as_people_type_it_and_as_pulumi_rewrites_it(project):
    stack = assert_read_alike(project)
    assert (stack.smoke_tests, stack.addons.k6.mode, stack.mirror.registry) == (
        False,
        "external",
        "example.com/m",
    )

    for path, value in {
        "pools.z.labels.new": "true",
        "pools.z.maxPods": "60",
        "pools.z.taints[0]": "a=b:NoSchedule",
        "addons.grove.mode": "disabled",
    }.items():
        project.pulumi("config", "set", "--path", f"hardpoint:{path}", value)
    project.pulumi("config", "set", "hardpoint:acknowledge", '["some-id"]')
    stack = assert_read_alike(project)
    assert (stack.pools["z"].labels["new"], stack.pools["z"].max_pods, stack.acknowledge) == (
        "true",
        60,
        ["some-id"],
    )


def test_a_secret_inside_the_models_is_refused_unseen(project):
    (project.folder / "__main__.py").write_text("from hardpoint.stacks import run\nrun()\n")
    project.pulumi("config", "set", "--path", "--secret", "hardpoint:workloads.web.env.KEY", "hunter2")
    output = project.pulumi("preview", status=1)
    assert "misplaced-secret" in output and "hunter2" not in output
    assert "misplaced-secret" in project.run("hardpoint", "plan", status=1)
