"""Reports for a terminal. Rich decides on colour, so NO_COLOR and pipes are respected."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

import yaml

from ..spec import Finding
from ..spec.findings import printable
from .report import Report, Row

WHAT_WAS_REAL = (
    "Real: the Pulumi engine and Kubernetes provider, API validation, admission, controllers and scheduling.",
    "Simulated: nodes, containers, device plugins and operators. Nothing touched Azure or a GPU.",
)

Line = list[tuple[str, str]]
"""Pieces of text, each with a Rich style."""

_COLOURS = {
    "error": "red",
    "warning": "yellow",
    "unchecked": "cyan",
    "impossible": "red",
    "destructive": "red",
    "disruptive": "yellow",
}
_WIDEST_COLUMN = 72


def show(report: Report, notes: Sequence[str] = ()) -> None:
    lines = [line for title, rows in report.tables() for line in _table(title, rows)]
    if report.changes is not None:
        lines.append([("Changes", "bold")])
        lines += [
            [(f"  {c.impact.name.lower():<12}", _COLOURS.get(c.impact.name.lower(), "dim")), (c.summary, "")]
            for c in report.changes
        ]
        lines += [[]] if report.changes else [[("  none", "dim")], []]
    lines += [line for finding in report.findings for line in _finding(finding)]
    lines += [[(f"waived[{f.code}]: {f.path}: {waiver.reason}", "dim")] for f, waiver in report.waived]
    lines += [[(note, "dim")] for note in notes]
    _write(
        [
            *lines,
            [
                (
                    f"{report.title}: {report.verdict()}" if report.title else report.verdict(),
                    "bold green" if report.ok else "bold red",
                )
            ],
        ],
        sys.stdout,
    )


def show_findings(findings: Sequence[Finding], file: TextIO) -> None:
    _write([line for finding in findings for line in _finding(finding)], file)


def as_yaml(*documents: Any) -> str:
    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: Any) -> bool:
            return True

    # PyYAML would leave these bare, and other parsers would read them as numbers.
    Dumper.add_implicit_resolver(
        "tag:yaml.org,2002:float", re.compile(r"^[-+]?(0o)?[\d_.]+([eE][-+]?\d+)?$"), list("-+0123456789.")
    )
    return yaml.dump_all(documents, Dumper=Dumper, sort_keys=False, width=120)


def _table(title: str, rows: list[Row]) -> Iterator[Line]:
    columns = [index for index in range(len(rows[0])) if any(row[index] for row in rows[1:])]
    widths = {index: min(_WIDEST_COLUMN, max(len(row[index]) for row in rows)) for index in columns}
    yield [(title, "bold")]
    for above, row in zip([("",), *rows], rows, strict=False):
        first = "" if row[0] == above[0] else row[0]
        rest = "  ".join(row[index].ljust(widths[index]) for index in columns[1:]).rstrip()
        style = (
            "dim"
            if row is rows[0]
            else "red"
            if rest.endswith(("nowhere", "(no room)")) or "Pending" in row
            else ""
        )
        yield [(f"  {first.ljust(widths[0])}  ", style or "blue"), (rest, style)]
    yield []


def _finding(finding: Finding) -> Iterator[Line]:
    headline, *details = finding.message.split("\n")
    yield [
        (f"{finding.severity}[{finding.code}]", f"bold {_COLOURS[finding.severity]}"),
        (f": {headline}", "bold"),
    ]
    if finding.place:
        yield [("  --> ", "blue"), (finding.place, "")]
    yield from ([("   |  ", "blue"), (detail, "")] for detail in details)
    yield [("  fix: ", "green"), (finding.fix, "")]
    yield []


def _write(lines: list[Line], file: TextIO) -> None:
    # Loading Rich takes longer than proving a small stack, and a file or pipe gets no colour anyway.
    if not file.isatty() and os.environ.keys().isdisjoint(("FORCE_COLOR", "TTY_COMPATIBLE")):
        file.writelines("".join(printable(text) for text, _ in line) + "\n" for line in lines)
        file.flush()
        return
    from rich.console import Console
    from rich.segment import Segment, Segments
    from rich.style import Style

    console = Console(file=file)
    plain = console.no_color
    segments = []
    for line in lines:
        segments += [
            Segment(printable(text), Style.parse(style) if style and not plain else None)
            for text, style in line
        ]
        segments.append(Segment.line())
    console.print(Segments(segments), crop=False)
