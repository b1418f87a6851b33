"""Looking at the live cluster from inside a Pulumi program."""

from typing import TYPE_CHECKING

import pulumi
from pulumi.runtime.mocks import MockMonitor
from pulumi.runtime.settings import get_monitor

from ..plan.site import Site
from ..spec import ExistingCluster

if TYPE_CHECKING:
    from ..live.client import Cluster
    from ..live.survey import Survey


def is_mocked() -> bool:
    return isinstance(get_monitor(), MockMonitor)


def stack_name() -> str:
    return f"{pulumi.get_organization()}/{pulumi.get_project()}/{pulumi.get_stack()}"


def survey_of(site: Site) -> "tuple[Cluster, Survey]":
    """An existing cluster as it is now. Raises Refused."""
    from ..live.client import Cluster
    from ..live.survey import survey

    assert isinstance(site.stack.cluster, ExistingCluster)
    cluster = Cluster(site.stack.cluster.context, site.stack.cluster.kubeconfig)
    return cluster, survey(cluster)
