"""What a Pulumi program can know of the engine that runs it, and of the live cluster."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import psutil
import pulumi
from pulumi.runtime.mocks import MockMonitor
from pulumi.runtime.settings import get_monitor
from pulumi.runtime.sync_await import _sync_await

from ..plan.model.context import PlanContext
from ..spec import ExistingCluster

if TYPE_CHECKING:
    from ..live.client import Cluster
    from ..live.survey import Survey


def is_mocked() -> bool:
    """The SDK has no public way to ask, and a unit test must not reach for a cluster."""
    return isinstance(get_monitor(), MockMonitor)


def this_program() -> object:
    """One set of mocks may serve many unit tests, each of which is a program of its own, in its own task."""
    with suppress(RuntimeError):
        if is_mocked() and (task := asyncio.current_task()):
            return task
    return get_monitor() or pulumi


def finish(work: Coroutine[Any, Any, None]) -> None:
    """Runs it to its end, though Pulumi's loop may be running already. The SDK has no public way."""
    _sync_await(work)


def running_cli() -> psutil.Process | None:
    return next((process for process in psutil.Process().parents() if process.name() == "pulumi"), None)


def stack_name() -> str:
    return f"{pulumi.get_organization()}/{pulumi.get_project()}/{pulumi.get_stack()}"


def survey_of(context: PlanContext) -> "tuple[Cluster, Survey]":
    """An existing cluster as it is now. Raises Refused."""
    from ..live.client import Cluster
    from ..live.survey import survey

    assert isinstance(context.stack.cluster, ExistingCluster)
    cluster = Cluster(context.stack.cluster.context, context.stack.cluster.kubeconfig)
    return cluster, survey(cluster)
