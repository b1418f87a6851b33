"""Reads a test run's script."""

from ....spec.findings import Refused, error
from ....spec.k6 import K6TestRun
from ....spec.reader import StackFile

_LARGEST_SCRIPT = 2**20


def read_script(source: StackFile, name: str, spec: K6TestRun) -> str:
    path = f"workloads.{name}"
    try:
        if spec.script and source.file(spec.script).stat().st_size > _LARGEST_SCRIPT:
            raise Refused(
                error(
                    "input-too-large",
                    f"{path}.script",
                    "a ConfigMap holds at most 1 MiB",
                    "shorten the script",
                )
            )
        return (
            source.file(spec.script).read_text(encoding="utf-8-sig")
            if spec.script
            else spec.script_text or ""
        )
    except (OSError, ValueError) as cause:
        message = f"cannot read {spec.script}: {getattr(cause, 'strerror', 'it is not UTF-8 text')}"
        raise Refused(
            error("unreadable-file", f"{path}.script", message, "give a path relative to the stack file")
        ) from None
