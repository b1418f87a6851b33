"""Findings as GitHub Actions' workflow commands, which show each on its line in the diff."""

import os
from collections.abc import Iterator

from ..spec.findings import printable
from .report import Report, is_note

_LEVELS = {"error": "error", "warning": "warning", "unchecked": "notice"}


def annotations_of(report: Report) -> Iterator[str]:
    """Of a change, only for what it brings. GitHub shows ten of each level."""
    for finding in report.findings:
        if is_note(finding) or (report.comparison and report.comparison.is_old(finding)):
            continue
        file = finding.file and os.path.relpath(finding.file, os.environ.get("GITHUB_WORKSPACE"))
        properties = {"file": file, "line": finding.line, "title": f"{finding.code} {finding.path}".strip()}
        said = ",".join(f"{key}={_escaped(str(value), ':,')}" for key, value in properties.items() if value)
        lines = (*finding.message.split("\n"), f"fix: {finding.fix}")
        yield f"::{_LEVELS[finding.severity]} {said}::{'%0A'.join(map(_escaped, lines))}"


def _escaped(text: str, marks: str = "") -> str:
    return printable(text).translate({ord(mark): f"%{ord(mark):02X}" for mark in f"%{marks}"})
