"""Follows docs/tutorial.md: runs each command, makes each edit, and expects each line that it shows."""

import re

from support import ROOT
from support.pages import replay


def edited(text, diff):
    old, new = (
        "".join(line[1:] for line in diff.splitlines(True) if line[0] in marks) for marks in (" -", " +")
    )
    assert text.count(old) == 1, old
    return text.replace(old, new)


def test_the_tutorial(tmp_path):
    blocks = re.findall(r"```(console|diff)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S)
    assert len(blocks) > 8
    for kind, block in blocks:
        if kind == "diff":
            file = tmp_path / "Pulumi.dev.yaml"
            file.write_text(edited(file.read_text(), block))
        else:
            replay(block, tmp_path)
