"""A report for a pull request: the worst first, and cut to a size that GitHub accepts."""

import re
from collections.abc import Iterator

from ..spec.findings import printable
from .report import Report

_CUT = "\n_Cut short. Run `hardpoint plan` for the rest._"
_CLOSE = "\n</details>"
_LONGEST_TEXT = 2000


def as_markdown(report: Report, limit: int) -> str:
    kept: list[str] = []
    room = limit - len(_CUT) - len(_CLOSE) - 3
    for line in _lines(report):
        room -= len(line) + 1
        if room < 0:
            is_open = sum(line.startswith("<details>") for line in kept) > kept.count(_CLOSE)
            return "\n".join((*kept, _CLOSE, _CUT) if is_open else (*kept, _CUT))
        kept.append(line)
    return "\n".join(kept)


def _text(text: str) -> str:
    """Users' text stays text: no markup, links, mentions or references come of it."""
    escaped = re.sub(
        r"[\\`*_\[\]<>|&~$!]",
        lambda mark: f"&#{ord(mark[0])};",
        printable(" ".join(text[:_LONGEST_TEXT].split())),
    )
    return re.sub(r"(@|(?<!&)#|:(?=//)|www(?=\.))", r"\1&#8203;", escaped)


def _lines(report: Report) -> Iterator[str]:
    yield f"### {'✅' if report.ok else '❌'} {_text(report.title)}: {report.verdict()}"
    if report.changes is not None:
        yield "\n**Changes**\n" if report.changes else "\nNo change."
    grave = [change for change in report.changes or () if change.impact.name != "ROUTINE"]
    routine = [change for change in report.changes or () if change.impact.name == "ROUTINE"]
    yield from (
        f"- **{change.impact.name.lower()}**: {_text(change.summary)}" for change in (*grave, *routine[:10])
    )
    if routine[10:]:
        yield f"- and {len(routine[10:])} more routine changes"
    if report.findings:
        yield "\n**Findings**\n"
    for finding in report.findings:
        headline, *details = finding.message.split("\n")
        yield f"- **{finding.severity}** `{finding.code}` {_text(finding.place)}<br>{_text(headline)}"
        yield from (f"  - {_text(line)}" for line in (*details, f"Fix: {finding.fix}"))
    yield from (f"- waived `{f.code}` {_text(f.path)}: {_text(waiver.reason)}" for f, waiver in report.waived)
    for title, (headings, *rows) in report.tables():
        yield ""
        yield f"<details><summary>{title}</summary>\n"
        yield "\n".join((f"| {' | '.join(headings)} |", "|---" * len(headings) + "|"))
        yield from (f"| {' | '.join(map(_text, row))} |" for row in rows)
        yield _CLOSE
