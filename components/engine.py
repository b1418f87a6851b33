"""Looking at the live cluster from inside a Pulumi program."""

from typing import TYPE_CHECKING

import pulumi
from pulumi.runtime.mocks import MockMonitor
from pulumi.runtime.settings import get_monitor

from ..plan.model.context import PlanContext
from ..spec import ExistingCluster

if TYPE_CHECKING:
    from ..live.client import Cluster
    from ..live.survey import Survey


def is_mocked() -> bool:
    """The SDK has no public way to ask, and a unit test must not reach for a cluster."""
    return isinstance(get_monitor(), MockMonitor)


def stack_name() -> str:
    return f"{pulumi.get_organization()}/{pulumi.get_project()}/{pulumi.get_stack()}"


def survey_of(context: PlanContext) -> "tuple[Cluster, Survey]":
    """An existing cluster as it is now. Raises Refused."""
    from ..live.client import Cluster
    from ..live.survey import survey

    assert isinstance(context.stack.cluster, ExistingCluster)
    cluster = Cluster(context.stack.cluster.context, context.stack.cluster.kubeconfig)
    return cluster, survey(cluster)
