"""The commands that the docs show."""

import os
import re
import shlex
import subprocess

from support import HARDPOINT


def replay(session, folder):
    """Runs a `console` block's command, and expects the lines under it. `...` stands for any others."""
    command, *shown = session.splitlines()
    assert command.startswith("$ hardpoint ")
    said = subprocess.run(
        [HARDPOINT, *shlex.split(command)[2:]],
        cwd=folder,
        env=os.environ | {"COLUMNS": "80"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ).stdout
    pattern = ".*".join(re.escape(part.strip("\n")) for part in "\n".join(shown).split("..."))
    assert re.search(pattern, said, re.S), f"{command} said:\n{said}"
