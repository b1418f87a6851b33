"""`hardpoint:kinds`: where an operator's kind keeps its pods, their counts and their placement."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from .fields import Model, Text, Word, invalid, matching


def _compiles(text: str) -> str:
    import jmespath

    try:
        jmespath.compile(text)
    except jmespath.exceptions.JMESPathError as cause:
        problem = str(cause).splitlines()[0].rstrip(":")
        raise invalid(
            f"this is not JMESPath: {problem}", "write a path such as spec.replicas, or a literal such as `3`"
        ) from None
    return text


def _as_expression(value: Any) -> Any:
    return f"`{value}`" if isinstance(value, int) and not isinstance(value, bool) else value


Expression = Annotated[Text, AfterValidator(_compiles)]
KindName = Annotated[
    Word,
    matching(r"([A-Z]\w*|\*)(\.[-a-z0-9]+){2,}", "a kind and its group", "write it like Cache.example.com"),
]


class KindPods(Model):
    """One set of pods that an operator makes. Each key but `role` and `job` is JMESPath over the object."""

    role: Word | None = Field(default=None, description="What these pods are called, such as `worker`.")
    job: bool = Field(default=False, description="They run to an end, together with the object's other jobs.")
    when: Expression | None = Field(default=None, description="There are none where this is false or absent.")
    each: Expression | None = Field(
        default=None, description="A list or map with one set for each entry, which is then `item`."
    )
    replicas: Annotated[Expression, BeforeValidator(_as_expression)] | None = Field(
        default=None, description="How many. Absent, it is 1."
    )
    template: Expression | None = Field(default=None, description="A pod template, with metadata and spec.")
    pod_spec: Expression | None = Field(
        default=None,
        description="A map whose pod spec fields, such as `tolerations`, go over the template's.",
    )
    placement: Expression | None = Field(
        default=None, description="Where a workload's `pool` goes, if not in `podSpec` or `template`."
    )
    containers: Expression | None = Field(
        default=None, description="The operator's own containers. The pod spec's are merged in by name."
    )
    image: Expression | None = Field(default=None, description="The first container's image.")
    resources: Expression | None = Field(default=None, description="Its `requests` and `limits`.")
    labels: Expression | None = Field(default=None, description="Labels that the pods get.")
    claims: Expression | None = Field(default=None, description="The specs of each pod's own volume claims.")


class Kind(Model):
    """A kind of custom resource. With no `pods`, it makes none."""

    pods: list[KindPods] = Field(default=[], description="What its operator makes of it.")
    unknown: Expression | None = Field(
        default=None, description="JMESPath that gives a reason, for objects whose pods cannot all be known."
    )
    undrainable: Expression | None = Field(
        default=None,
        description="JMESPath that gives a reason, for objects whose operator lets no drain evict them.",
    )
