"""Pulumi's mocks, with the resource options that they hide. Only this file leans on SDK internals."""

import asyncio
import base64
from dataclasses import dataclass

import pulumi
from pulumi.runtime import rpc, settings
from pulumi.runtime.mocks import MockMonitor

ISSUED = (
    "clusters: [{name: c, cluster: {server: 'https://aks.example.com'}}]\nusers: [{name: u, user: "
    "{token: theirs}}]"
)
COMPUTED = {
    "ManagedCluster": {
        "identity": {"principalId": "cluster-identity", "tenantId": "tenant"},
        "identityProfile": {"kubeletidentity": {"objectId": "kubelet-identity"}},
        "oidcIssuerProfile": {"issuerURL": "https://issuer.example.com"},
    },
    "Registry": {"loginServer": "new.azurecr.io"},
}
ANSWERS = {
    "getClientConfig": {"objectId": "deployer", "clientId": "04b07795-8ddb-461a-bbee-02f9e1bf7b46"},
    "getRegistry": {"id": "/subscriptions/other/registry", "loginServer": "old.azurecr.io"},
    "listManagedClusterUserCredentials": {
        "kubeconfigs": [{"name": "u", "value": base64.b64encode(ISSUED.encode()).decode()}]
    },
}


@dataclass
class Registered:
    urn: str
    inputs: dict
    options: object

    @property
    def after(self):
        return {urn.rpartition("::")[2] for urn in self.options.dependencies}


class Mocks(pulumi.runtime.Mocks):
    def new_resource(self, args):
        computed = COMPUTED.get(args.typ.rpartition(":")[2], {})
        outputs = {"name": args.name} | computed if args.typ.startswith("azure-native:") else args.inputs
        return f"/subscriptions/sub/{args.name}", outputs

    def call(self, args):
        return ANSWERS[args.token.rpartition(":")[2]]


class Recorder(MockMonitor):
    def __init__(self):
        super().__init__(Mocks())
        self.requests = []

    def make_urn(self, parent, type_, name):
        # The SDK's own keeps only the nearest parent's type.
        types = parent.split("::")[2] + "$" if parent and "pulumi:pulumi:Stack" not in parent else ""
        return f"urn:pulumi:stack::project::{types}{type_}::{name}"

    def RegisterResource(self, request):
        self.requests.append(request)
        return super().RegisterResource(request)


def declared(program, config=None, secret_keys=()):
    """Run `program` on mocks, and return what it registered, by name."""
    loop, monitor = asyncio.new_event_loop(), Recorder()
    asyncio.set_event_loop(loop)
    settings.set_root_resource(None)
    pulumi.runtime.set_all_config(config or {}, list(secret_keys))
    pulumi.runtime.set_mocks(monitor.mocks, "project", "stack", monitor=monitor)
    pulumi.runtime.test(lambda: program() and None)()
    found = {}
    for request in monitor.requests:
        if request.type != "pulumi:pulumi:Stack":
            entry = Registered(
                monitor.make_urn(request.parent, request.type, request.name),
                rpc.deserialize_properties(request.object),
                request,
            )
            found[request.name if request.custom else f"<{request.name}>"] = entry
    urns = [monitor.make_urn(request.parent, request.type, request.name) for request in monitor.requests]
    assert len(urns) == len(set(urns)), "the engine would refuse a duplicate URN"
    return found


def is_secret(value):
    return rpc.is_rpc_secret(value)
