"""`hardpoint init`."""

import json
from pathlib import Path

from ..spec.findings import Refused, error, listed
from .schema import stack_file_schema

_TEMPLATE = Path(__file__).with_name("template")


def scaffold(folder: Path) -> list[str]:
    """Writes all of a new project's files, or none of them."""
    files = {file.name.removesuffix(".in"): file.read_text() for file in sorted(_TEMPLATE.glob("*.in"))}
    files["hardpoint.schema.json"] = json.dumps(stack_file_schema(), indent=2) + "\n"
    if taken := [name for name in files if (folder / name).exists() or (folder / name).is_symlink()]:
        raise Refused(
            error(
                "file-exists",
                "",
                f"{folder.absolute()} already has {listed(taken)}",
                "use an empty folder; nothing was written",
            )
        )
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        with (folder / name).open("x", encoding="utf-8") as file:
            file.write(text)
    return list(files)
