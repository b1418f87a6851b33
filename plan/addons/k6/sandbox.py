"""Plays the k6 operator."""

from pathlib import Path

from ....kube.objects import Json
from ...model.simulation import SimulatedOperator, Simulation, conditions
from ...model.waits import Reader
from . import operator


def _zones_jobs(cluster: Reader) -> list[Json]:
    return [
        job
        for zone in cluster.items("/apis/k6.io/v1alpha1/privateloadzones")
        for job in operator.zone_jobs(zone, {})
    ]


SIMULATION = Simulation(
    Path(__file__).with_name("stand-in"),
    operators=[
        SimulatedOperator(
            "k6.io/v1alpha1",
            "TestRun",
            "testruns",
            "k6-operator-",
            operator.each_job,
            lambda _, ended: {"stage": "finished" if ended else "started"},
        ),
        SimulatedOperator(
            "k6.io/v1alpha1",
            "PrivateLoadZone",
            "privateloadzones",
            "k6-operator-",
            # A zone has pods only while the cloud runs a test in it.
            lambda *_: [],
            lambda obj, _: {"conditions": conditions(obj, PLZRegistered=True)},
        ),
    ],
    on_demand=_zones_jobs,
)
