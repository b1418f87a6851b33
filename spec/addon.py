"""What every add-on takes."""

from typing import Annotated, Literal

from pydantic import Field

from .fields import FilePath, Model, Tree, Version, one_of

Mode = Literal["managed", "external", "disabled"]


class AddonSettings(Model):
    mode: Annotated[Mode, one_of(Mode)] = Field(
        default="managed",
        description="With `external`, someone else installs it and the proof still counts it.",
    )
    version: Version | None = Field(default=None, description="Defaults to the version that Hardpoint pins.")
    source: FilePath | None = Field(
        default=None, description="A URL, an OCI reference, a local path, or `stand-in` for the sandbox's."
    )


class ChartSettings(AddonSettings):
    values: Tree = Field(default={}, description="Helm values, merged over Hardpoint's before the proof.")
