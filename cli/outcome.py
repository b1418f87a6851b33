"""How a command ends: with a report, or with why there is none."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

from ..plan import Plan, make_plan
from ..plan.toolchain import ToolchainError
from ..sandbox import SandboxError
from ..spec import Refused, read_stack
from ..spec.findings import printable
from . import terminal
from .report import Report


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2 if sys.stdout.isatty() else None))


def annotate(report: Report) -> None:
    from .annotations import annotations_of

    sys.stderr.writelines(f"{line}\n" for line in annotations_of(report))


def finish(report: Report, as_json: bool, *, verbose: bool = False) -> None:
    if as_json:
        print_json(report.json())
    else:
        terminal.show(report, verbose=verbose)
    raise typer.Exit(0 if report.ok else 1)


@contextmanager
def refusals(as_json: bool = False, **keys: Any) -> Iterator[None]:
    """For commands whose standard output is something other than a report."""
    try:
        yield
    except Refused as refusal:
        if as_json:
            print_json(Report(refusal.findings).json() | keys)
        terminal.show_findings(refusal.findings, sys.stderr)
        raise typer.Exit(1) from None
    except (SandboxError, ToolchainError, OSError) as cause:
        print(*map(printable, f"error: {cause}".split("\n")), sep="\n", file=sys.stderr)
        raise typer.Exit(1) from None


def passing_plan(file: Path) -> Plan:
    return make_plan(read_stack(file)).passed()
