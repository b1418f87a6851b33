"""What the API server adds to a pod before the scheduler sees it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from ..kube import quantity
from ..kube.objects import Json, dig, name_of
from ..kube.quantity import UNIT, is_device
from ..kube.taints import PodToleration
from .pods import Pod
from .selectors import Requirement


class Admission:
    def __init__(self, objects: Iterable[Json], tolerate_devices: bool) -> None:
        self._objects = {
            (obj["kind"], name_of(obj), dig(obj, "metadata", "namespace")): obj for obj in objects
        }
        self._tolerate_devices = tolerate_devices

    def admit(self, pod: Pod) -> Pod:
        if pod.runtime_class:
            pod = self._with_runtime_class(pod, pod.runtime_class)
        if self._tolerate_devices and (devices := list(filter(is_device, pod.requests))):
            pod = _tolerating(pod, (PodToleration(name, "Exists", effect="NoSchedule") for name in devices))
        return self._with_claims(pod) if pod.claims else pod

    def _with_runtime_class(self, pod: Pod, name: str) -> Pod:
        runtime = self._objects.get(("RuntimeClass", name, None))
        if runtime is None:
            return replace(pod, unmodelled=(*pod.unmodelled, f"the runtime class {name}"))
        overhead = {
            key: quantity.parse(str(n)) for key, n in dig(runtime, "overhead", "podFixed", default={}).items()
        }
        selector = dig(runtime, "scheduling", "nodeSelector", default={})
        required = (
            *pod.constraints.selector,
            *(Requirement(key, "In", (value,)) for key, value in selector.items()),
        )
        pod = replace(
            pod,
            requests=Counter(pod.requests) + Counter(overhead),
            constraints=pod.constraints._replace(selector=required),
        )
        return _tolerating(pod, map(PodToleration.of, dig(runtime, "scheduling", "tolerations", default=())))

    def _with_claims(self, pod: Pod) -> Pod:
        """A claim on a device class that names an extended resource is counted as that. Others are not
        modelled.
        """
        counted = [
            self._resource_of(pod.namespace, claim.get("resourceClaimTemplateName", ""))
            for claim in pod.claims
        ]
        claimed = {name: counted.count(name) * UNIT for name in counted if name}
        unmodelled = pod.unmodelled if all(counted) else (*pod.unmodelled, "resource claims")
        return replace(pod, requests={**pod.requests, **claimed}, unmodelled=unmodelled)

    def _resource_of(self, namespace: str, template: str) -> str | None:
        found = self._objects.get(("ResourceClaimTemplate", template, namespace))
        match dig(found, "spec", "spec", "devices", "requests"):
            case [{"exactly": {"deviceClassName": str(name)}}]:
                resource: str | None = dig(
                    self._objects.get(("DeviceClass", name, None)), "spec", "extendedResourceName"
                )
                return resource
        return None


def _tolerating(pod: Pod, more: Iterable[PodToleration]) -> Pod:
    return replace(
        pod, constraints=pod.constraints._replace(tolerations=(*pod.constraints.tolerations, *more))
    )
