"""The examples that need no cluster. tests/e2e/test_examples.py deploys the others."""

import runpy
import subprocess
import sys

from support import ROOT
from support.mocks import declared


def test_a_pool_and_the_plugin_join_someones_own_aks_program(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/own-aks")
    found = declared(lambda: runpy.run_path(str(ROOT / "examples/own-aks/__main__.py")))
    (pool,) = (entry for entry in found.values() if entry.options.type.endswith(":AgentPool"))
    daemon = found["hyperlight-daemonset/hyperlight-system/hyperlight-device-plugin"]
    assert (pool.inputs["resourceName"], pool.inputs["scaleSetPriority"]) == ("mine", "Spot")
    assert "scalesetpriority" in str(daemon.inputs) and "::mine::" in daemon.options.provider
    assert pool.options.name in found["hyperlight-namespace/hyperlight-system"].after


def test_a_users_own_unit_tests_pass():
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"],
        cwd=ROOT / "examples/unit-test",
        capture_output=True,
        text=True,
    )
    assert "2 passed" in done.stdout, done.stdout
