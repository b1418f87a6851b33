"""Waivers: one code lifted for one subject, with a reason."""

from collections.abc import Iterable, Sequence

from ...spec.findings import Finding, listed, warning
from ...spec.stack import Waiver

# Without its input there is nothing to deploy, so lifting these would drop a workload in silence.
_BINDING = {
    "duplicate-object",
    "input-too-large",
    "invalid-manifest",
    "invalid-value",
    "invalid-yaml",
    "missing-key",
    "unknown-pool",
    "unknown-value",
    "unreadable-file",
    "unusable-chart",
}


def waive(
    findings: Iterable[Finding], waivers: Sequence[Waiver], unplanned: Iterable[Finding] = ()
) -> tuple[list[Finding], list[tuple[Finding, Waiver]]]:
    """The findings that stand, and those lifted. Those that left a workload `unplanned` always stand."""
    standing, lifted, binding = [], [], set(unplanned)
    for finding in findings:
        liftable = finding.code not in _BINDING and finding not in binding
        if waiver := next(
            (w for w in waivers if liftable and w.code == finding.code and _covers(w.subject, finding.path)),
            None,
        ):
            lifted.append((finding, waiver))
        else:
            standing.append(finding)
    for index, waiver in enumerate(waivers):
        if not any(waiver is used for _, used in lifted):
            codes = sorted({finding.code for finding in standing if _covers(waiver.subject, finding.path)})
            fix = (
                "correct the input: this finding cannot be waived"
                if waiver.code in codes
                else f"remove it; that subject has {listed(codes) or 'no findings'}"
            )
            standing.append(
                warning(
                    "unused-waiver",
                    f"waivers[{index}]",
                    f"the waiver of {waiver.code} for {waiver.subject} matches nothing",
                    fix,
                )
            )
    return standing, lifted


def _covers(subject: str, path: str) -> bool:
    """A subject is one pool, add-on or workload, with or without its section; never a whole section."""
    within = subject if "." in subject or subject in ("cluster", "mirror") else None
    subjects = (
        [within] if within else [f"{section}.{subject}" for section in ("workloads", "pools", "addons")]
    )
    return path == subject or any(path == s or path.startswith((f"{s}.", f"{s}[")) for s in subjects)
