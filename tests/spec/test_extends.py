import pytest

from hardpoint.plan import make_plan
from hardpoint.spec import Refused, read_stack
from support.stacks import APP, METAL, config, pool, write_stack

BASE = config({"cpu": pool(2), "spare": pool(1)}, workloads={"web": APP | {"replicas": 2}})


@pytest.fixture
def write(tmp_path):
    def write(name, **keys):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        return write_stack(tmp_path / name, keys)

    write("base.yaml", **BASE)
    return write


def refusal(file):
    with pytest.raises(Refused) as refused:
        read_stack(file)
    return refused.value.findings[0]


def test_maps_merge_through_several_files_and_a_null_drops(write):
    write(
        "cloud.yaml", extends="base.yaml", pools={"cpu": {"count": None, "autoscale": {"min": 1, "max": 5}}}
    )
    stack = read_stack(
        write("Pulumi.a.yaml", extends="cloud.yaml", pools={"spare": None, "cpu": {"autoscale": {"max": 9}}})
    ).stack
    (cpu,) = stack.pools.values()
    assert (cpu.count, cpu.autoscale.min, cpu.autoscale.max, cpu.machine.cpus) == (None, 1, 9, 16)
    assert stack.workloads["web"].replicas == 2


def test_another_kind_inherits_nothing(write):
    stack = read_stack(
        write("Pulumi.a.yaml", extends="base.yaml", workloads={"web": {"kind": "job", "image": "a"}})
    ).stack
    assert stack.workloads["web"].replicas == 1


def test_a_base_goes_over_the_projects_defaults(write):
    write("Pulumi.yaml", cluster={"value": METAL | {"context": "default"}}, smokeTests={"value": False})
    stack = read_stack(write("Pulumi.a.yaml", extends="base.yaml")).stack
    assert (stack.cluster.context, stack.smoke_tests) == ("lab", False)


@pytest.mark.parametrize(
    ("in_base", "own", "blamed"),
    [("many", {"spot": True}, "base.yaml"), (2, {"count": "many"}, "Pulumi.a.yaml")],
)
def test_a_finding_points_at_the_file_that_holds_the_value(write, tmp_path, in_base, own, blamed):
    write("base.yaml", **config({"cpu": pool(in_base)}))
    finding = refusal(write("Pulumi.a.yaml", extends="base.yaml", pools={"cpu": own}))
    assert finding.file == str(tmp_path / blamed)
    assert "count: many" in (tmp_path / blamed).read_text().splitlines()[finding.line - 1]


def test_paths_are_relative_to_the_file_that_holds_them(write, tmp_path):
    write("common/base.yaml", **config(workloads={"own": {"kind": "manifests", "path": "own.yaml"}}))
    (tmp_path / "common/own.yaml").write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
    assert make_plan(read_stack(write("Pulumi.a.yaml", extends="common/base.yaml"))).ok


@pytest.mark.parametrize(
    ("base", "code", "says"),
    [
        (
            {"extends": "Pulumi.a.yaml"},
            "conflicting-settings",
            "Pulumi.a.yaml extends base.yaml extends Pulumi.a.yaml",
        ),
        ({"extends": "absent.yaml"}, "unreadable-file", "absent.yaml"),
        ({"extends": ["a", "b"]}, "invalid-value", "one file"),
        (BASE | {"secrets": {"a": {"secure": "x"}}}, "misplaced-secret", "base file"),
    ],
)
def test_refusals(write, base, code, says):
    file = write("base.yaml", **base)
    finding = refusal(write("Pulumi.a.yaml", extends="base.yaml"))
    assert (finding.code, finding.file, says in finding.message, bool(finding.line)) == (
        code,
        str(file),
        True,
        True,
    )


def test_an_empty_top_level_key_drops_nothing(write):
    assert list(read_stack(write("Pulumi.a.yaml", extends="base.yaml", workloads=None)).stack.workloads) == [
        "web"
    ]
