"""The real Pulumi CLI, on a sandbox that the test starts."""

import json
import shutil
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hardpoint.sandbox.cluster import Sandbox
from hardpoint.sandbox.credentials import CONTEXT
from hardpoint.sandbox.rehearsal import nodes_for
from hardpoint.sandbox.session import install
from hardpoint.sandbox.workspace import SALT, Workspace, tool_env
from support import HARDPOINT, ROOT
from support.stacks import planned, write_stack

SANDBOX = {"kind": "existing", "context": CONTEXT, "kubernetesVersion": "1.34.3"}
STAND_IN = {"source": "stand-in"}
UP = ("up", "--yes", "--skip-preview")


@dataclass
class Project:
    folder: Path
    env: dict
    sandbox: Sandbox

    @property
    def cluster(self):
        return self.sandbox.client()

    def write(self, keys):
        write_stack(self.folder / "Pulumi.dev.yaml", keys, encryptionsalt=SALT)

    def start(self, *command):
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL}
        return subprocess.Popen(command, cwd=self.folder, env=self.env, text=True, **output)

    def run(self, *command, status=0):
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.env,
            capture_output=True,
            text=True,
            timeout=600,
            stdin=subprocess.DEVNULL,
        )
        assert bool(done.returncode) == bool(status), (
            f"{command} gave {done.returncode}:\n{done.stdout[-6000:]}{done.stderr[-3000:]}"
        )
        return done.stdout + done.stderr * bool(status)

    def pulumi(self, *arguments, status=0):
        return self.run("pulumi", *arguments, "--non-interactive", status=status)

    def up(self, keys=None, status=0):
        if keys:
            self.write(keys)
        return self.pulumi(*UP, status=status)

    def steps(self, *arguments):
        """What `up` did, in order: ("start" or "done", operation, the URN)."""
        log = self.folder / "events.json"
        self.env["PULUMI_DEBUG_COMMANDS"] = "true"
        self.pulumi(*UP, "--event-log", str(log), *arguments)
        events = [json.loads(line) for line in log.read_text().splitlines()]
        moments = {"resourcePreEvent": "start", "resOutputsEvent": "done"}
        found = (
            (moment, event[key]["metadata"])
            for event in events
            for key, moment in moments.items()
            if key in event
        )
        return [
            (moment, step["op"], step["urn"]) for moment, step in found if step["op"] not in ("same", "read")
        ]

    def verify(self, status):
        return json.loads(self.run(HARDPOINT, "verify", "--json", status=status))

    def state(self):
        return json.loads(self.pulumi("stack", "export"))["deployment"]


def new_project(folder):
    folder.mkdir()
    for name in ("Pulumi.yaml", "__main__.py"):
        shutil.copy(ROOT / name, folder)
    return folder


@contextmanager
def project_on_sandbox(tmp_path, keys, *, nodes=None):
    with Sandbox(tmp_path / "sandbox").running(
        nodes_for(planned(keys)) if nodes is None else nodes
    ) as sandbox:
        folder = new_project(tmp_path / "project")
        project = Project(folder, Workspace(folder, tool_env(sandbox, *install())).environment(), sandbox)
        project.write(keys)
        project.pulumi("stack", "init", "dev")
        yield project


def eventually(test, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := test()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return result
