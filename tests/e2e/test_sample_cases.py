"""Every stack file in ../shared/cases. test_losses.py runs the engine's scenarios,."""

from support import run_shared, shared


def test_each_gets_its_verdict():
    run_shared(shared("cases", "run-cases"), *sorted(shared("cases").rglob("*.yaml")))
