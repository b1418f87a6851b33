"""Predictions of day two, against the real controllers and the eviction API."""

import subprocess

from hardpoint.placement.day_two.hindrances import Prospect
from hardpoint.sandbox.cluster import Sandbox
from hardpoint.sandbox.drills import tried
from support import HARDPOINT, events
from support.apps import app, budget
from support.engine import SANDBOX, project_on_sandbox
from support.stacks import config, manifests, planned, pool, write_stack

HANGING = config(
    {"cpu": pool(nodes=["a", "b"])},
    SANDBOX,
    workloads={"own": manifests(app(2, 10), budget(maxUnavailable=0))},
)


def test_generated_events_end_as_predicted(tmp_path):
    cases = events.generate(1, 48)
    with Sandbox(tmp_path).running([]) as sandbox:
        seen = events.survived(sandbox.client(), cases)
    assert [case for case, survived in zip(cases, seen, strict=True) if case.drill.survives != survived] == []


def test_a_rehearsal_bears_out_hangs_and_recovers_from_each(tmp_path):
    file = write_stack(tmp_path / "Pulumi.hanging.yaml", HANGING)
    done = subprocess.run([HARDPOINT, "rehearse", "--drill", "-f", file], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    rows = [line.split()[:3] for line in done.stdout.splitlines() if " failed " in line]
    assert rows == [["rollout", "app", "failed"], ["drain", "cpu", "failed"], ["node", "cpu", "failed"]]


def test_a_wrong_prediction_is_an_error(tmp_path):
    plan = planned(HANGING)
    hopeful = next(plan.drills.drains())._replace(prospect=Prospect())
    with project_on_sandbox(tmp_path, HANGING) as project:
        project.up()
        (trial,) = tried(plan, [hopeful], project.cluster)
    assert (trial.finding.severity, trial.finding.code) == ("error", "drill-mismatch")
