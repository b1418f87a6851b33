"""Posts the reports in a folder as one pull-request comment, or updates the one already there."""

import html
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

MARKER = "<!-- hardpoint -->"
AUTHOR = "github-actions[bot]"
MARKS = ("❌", "⚠️", "✅")
LIMIT = 65_000
CUT = "\n\n_Cut short. The workflow run has the rest._"


def section(file: Path, room: int) -> str:
    text = file.read_text(errors="replace")
    if file.suffix == ".md":
        opening, closing = "", ""
    else:
        # Deletions and replacements lead, so that a cut never hides them.
        worst = [line for line in text.splitlines() if re.match(r"\s*(-|\+-|error)", line)]
        text = html.escape("\n".join((*worst, "", text)).strip())
        title = html.escape(file.name.removesuffix(".preview.txt"))
        summary = (
            f"⚠️ pulumi preview: {title} fails, deletes or replaces" if worst else f"pulumi preview: {title}"
        )
        opening, closing = f"<details><summary>{summary}</summary><pre>\n", "\n</pre></details>"
    if len((opening + text + closing).encode()) <= room:
        return opening + text + closing
    kept = text.encode()[: max(0, room - len(opening) - 100)].decode(errors="ignore").rpartition("\n")[0]
    unclosed = "\n</details>" * (kept.count("<details>") - kept.count("</details>"))
    return opening + kept + unclosed + closing + CUT


def gravity(section: str) -> int:
    """The worst stack leads, so that no green tick stands above another stack's deletion."""
    heading = section.partition("\n")[0]
    return next((rank for rank, mark in enumerate(MARKS) if mark in heading), len(MARKS))


def body(folder: Path) -> str:
    """Small reports take what they need, and the large ones share the rest."""
    files = sorted(
        (f for f in folder.glob("*") if f.is_file() and not f.is_symlink()), key=lambda f: f.stat().st_size
    )
    sections, room = {}, LIMIT - len(MARKER)
    for index, file in enumerate(files):
        sections[file.name] = section(file, room // (len(files) - index) - 2)
        room -= len(sections[file.name].encode()) + 2
    ordered = [sections[name] for name in sorted(sections, key=lambda name: (gravity(sections[name]), name))]
    text = "\n\n".join((MARKER, *(ordered or ["No stack changes."])))
    return text[:LIMIT]


def github(*arguments: str, **fields: str) -> Any:
    command = ["gh", "api", *arguments, *(["--input", "-"] if fields else ["--paginate", "--slurp"])]
    answer = json.loads(
        subprocess.run(
            command, input=json.dumps(fields), stdout=subprocess.PIPE, text=True, check=True
        ).stdout
    )
    return answer if fields else [entry for page in answer for entry in page]


def main(folder: Path) -> None:
    repository = f"repos/{os.environ['GITHUB_REPOSITORY']}"
    # The pull request is found by its commit. A report could name any other.
    for pull in github(f"{repository}/pulls?state=open&per_page=100"):
        if pull["head"]["sha"] == os.environ["HEAD_SHA"]:
            comments = f"{repository}/issues/{pull['number']}/comments"
            ours = [
                c for c in github(comments) if c["user"]["login"] == AUTHOR and c["body"].startswith(MARKER)
            ]
            if ours:
                github(
                    "--method", "PATCH", f"{repository}/issues/comments/{ours[0]['id']}", body=body(folder)
                )
            elif any(folder.glob("*")):
                github("--method", "POST", comments, body=body(folder))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
