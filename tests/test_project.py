"""Rules about the project itself: who imports what, what is public, and that the docs keep up."""

import ast
import importlib
import re
import sys
import tomllib

import pytest

from hardpoint.cli.schema import reference
from hardpoint.cli.terminal import show_findings
from hardpoint.plan import make_plan
from hardpoint.spec import read_stack
from support import ROOT

MAY_IMPORT = {
    "kube": set(),
    "hardware": set(),
    "spec": {"kube"},
    "placement": {"kube"},
    "plan": {"kube", "hardware", "spec", "placement"},
    "live": {"kube", "hardware", "spec", "placement", "plan"},
    "sandbox": {"kube", "hardware", "spec", "placement", "plan", "live"},
    "components": {"kube", "spec", "plan", "live", "pulumi"},
    "stacks": {"kube", "spec", "plan", "live", "components", "pulumi"},
    "cli": {"kube", "spec", "plan", "live", "sandbox"},
}
SOURCES = {
    file: ast.parse(file.read_text()) for package in MAY_IMPORT for file in (ROOT / package).rglob("*.py")
}


def imported_packages(file, tree):
    home = file.relative_to(ROOT).parts[:-1]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, module = getattr(node, "level", 0), getattr(node, "module", None)
            for name in [module] if module else [alias.name for alias in node.names]:
                if level > len(home):
                    yield name.partition(".")[0]
                elif not level and name.startswith("pulumi"):
                    yield "pulumi"


def test_each_package_imports_only_those_below_it():
    for file, tree in SOURCES.items():
        package = file.relative_to(ROOT).parts[0]
        assert set(imported_packages(file, tree)) <= MAY_IMPORT[package] | {"__version__"}, file


def test_every_package_is_shipped():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert set(listed) == {"hardpoint"} | {
        ".".join(("hardpoint", *file.relative_to(ROOT).parts[:-1])) for file in SOURCES
    }


def test_every_finding_code_is_documented_and_no_other():
    calls = (
        node
        for tree in SOURCES.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and len(node.args) > 1
    )
    makers = ("error", "warning", "unchecked")
    used = {
        call.args[0].value
        for call in calls
        if getattr(call.func, "id", None) in makers and isinstance(call.args[0], ast.Constant)
    }
    rows = re.findall(r"^\| `([a-z-]+)` \|(.+)\|(.+)\|$", (ROOT / "docs/findings.md").read_text(), re.M)
    assert sorted(code for code, _, _ in rows) == sorted(used)


def test_every_finding_has_a_literal_code():
    """Otherwise the test above would not see it."""
    for file, tree in SOURCES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and getattr(node.func, "id", None) in (
                "error",
                "warning",
                "unchecked",
            ):
                assert isinstance(node.args[0], ast.Constant), file
            assert not (
                isinstance(node, ast.IfExp) and getattr(node.body, "id", None) in ("error", "warning")
            ), file


def test_the_configuration_reference_is_current():
    assert (ROOT / "docs/configuration.md").read_text() == reference() + "\n", "run `make docs`"
    assert "|  |\n" not in reference(), "a key has no description"


@pytest.mark.parametrize("package", ["spec", "plan", "components", "stacks"])
def test_every_public_name_is_documented(package):
    page = (ROOT / "docs/library.md").read_text() + (ROOT / "docs/configuration.md").read_text() * (
        package == "spec"
    )
    assert [
        name
        for name in importlib.import_module(f"hardpoint.{package}").__all__
        if not re.search(rf"[`#] ?{name}\b", page)
    ] == []


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text())
        assert [target for target in targets if not (page.parent / target).exists()] == [], page


def test_the_readmes_refusal_is_real(tmp_path, monkeypatch, capsys):
    stack, refusal = re.search(
        r"```yaml\n(.*?)```.*?```text\n(.*?)```", (ROOT / "README.md").read_text(), re.S
    ).groups()
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Pulumi.dev.yaml").write_text(stack)
    show_findings(
        [f for f in make_plan(read_stack("Pulumi.dev.yaml")).findings if f.severity == "error"], sys.stdout
    )
    assert capsys.readouterr().out.strip() == refusal.strip()
