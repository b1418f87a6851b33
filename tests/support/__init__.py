import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
HARDPOINT = str(Path(sys.executable).with_name("hardpoint"))


def shared(*parts):
    """A path in ../shared, which holds upstream's schemas and the sample cases."""
    path = ROOT.parent.joinpath("shared", *parts)
    if not path.exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{path} is missing")
    return path


def places(tree):
    """Every container in `tree`, with each of its keys."""
    for key, value in (
        tree.items() if isinstance(tree, dict) else enumerate(tree) if isinstance(tree, list) else ()
    ):
        yield tree, key
        yield from places(value)
