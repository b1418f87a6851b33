"""Judges a stack against what is deployed.

Two records are kept. The stack output `record` waits for every resource, so it advances only
when an update succeeds. A ConfigMap in the cluster holds the last attempt as well: a failed
update may have made a claim, or given GPUs to VMs, which the next one must not take away unasked.
On AKS, Azure is asked too.
"""

import base64
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import pulumi

from ..components.azure import sdk
from ..components.engine import stack_name
from ..kube.names import version_of
from ..kube.objects import Json, digest, manifest
from ..plan.aks.cluster import unattended_kubeconfig
from ..plan.aks.pools import azure_name, cluster_name, group_name, inline_pool, settings_of
from ..plan.changes.change import Impact, change_findings
from ..plan.changes.compare import changes_between
from ..plan.changes.record import Record
from ..plan.labels import MANAGED_BY
from ..plan.site import Site
from ..spec.findings import Finding

if TYPE_CHECKING:
    from ..live.survey import Survey

RECORD = "record"


def _attempt_name() -> str:
    return f"hardpoint-{digest(stack_name())}"


async def last_success() -> Record | None:
    output = await pulumi.StackReference("deployed", stack_name()).get_output_details(RECORD)
    stored = output.value or output.secret_value
    return Record.read(str(stored)) if stored else None


def last_attempt(found: "Survey") -> Record | None:
    stored = found.attempts.get(stack_name())
    return Record.read(stored) if stored else None


def attempt_note(record: Record) -> Json:
    data = {"stack": stack_name(), RECORD: record.write()}
    return manifest("v1", "ConfigMap", _attempt_name(), "kube-system", labels=MANAGED_BY, data=data)


def as_azure_has_it(site: Site, new: Record, success: Record | None) -> Record | None:
    """A failed update may have created or upgraded the cluster, so Azure is asked what matters most."""
    try:
        live = sdk("containerservice").get_managed_cluster(
            resource_group_name=group_name(site), resource_name=cluster_name(site)
        )
    except Exception:  # the SDK raises nothing narrower, even for a cluster that does not exist yet
        return success
    if success and success.cluster != new.cluster:
        return success
    base = success or _first_attempt(
        site, new, {profile.name: profile.vm_size for profile in live.agent_pool_profiles or ()}
    )
    return base.model_copy(update={"version": live.kubernetes_version or base.version})


def survey_of_aks(site: Site) -> "Survey":
    """Raises Refused."""
    from ..live.client import Cluster
    from ..live.survey import survey

    issued = sdk("containerservice").list_managed_cluster_user_credentials(
        resource_group_name=group_name(site), resource_name=cluster_name(site), format="exec"
    )
    kubeconfig = base64.b64decode(issued.kubeconfigs[0].value).decode()
    return survey(Cluster(None, unattended_kubeconfig(kubeconfig, settings_of(site).login)))


def _first_attempt(site: Site, new: Record, sizes: Mapping[str, str | None]) -> Record:
    """With no record, the stack is taken to be deployed as it stands, but for its system pool's size."""
    pools = dict(new.pools)
    if (system := inline_pool(site)) and (size := sizes.get(azure_name(site, system, inline=True))):
        pool = pools[system.name]
        if size.lower() != pool.fixed["vmSize"].lower():
            pools[system.name] = pool.model_copy(update={"fixed": pool.fixed | {"vmSize": size}})
    return new.model_copy(update={"pools": pools})


def _on_version(record: Record, version: str) -> Record:
    pools = {
        name: pool.model_copy(update={"version": version}) if pool.version == record.version else pool
        for name, pool in record.pools.items()
    }
    return record.model_copy(update={"version": version, "pools": pools})


def guard(
    new: Record, success: Record | None, attempt: Record | None, live_version: str | None
) -> Iterator[Finding]:
    # Hardpoint does not upgrade an existing cluster, so a stack that now tells the truth is never refused.
    if success and live_version and version_of(live_version)[:2] == version_of(new.version)[:2]:
        success = _on_version(success, new.version)
    changes = changes_between(success, new) if success else []
    known = {told for change in changes if change.id for told in (change.id, change.summary)}
    # What was only attempted can be destroyed, but it rules nothing out.
    changes += (
        c
        for c in (changes_between(attempt, new) if attempt else ())
        if c.impact is Impact.DESTRUCTIVE and not {c.id, c.summary} & known
    )
    stale = [entry for record in (success, attempt) if record for entry in record.acknowledged]
    return change_findings(changes, new.acknowledged, stale if success else new.acknowledged)
