"""Both install routes, outside the checkout. Dependencies are lent, so no index is asked."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from hardpoint import __version__
from support import ROOT

PIP = ("--no-deps", "--no-index", "--no-build-isolation", "--quiet")


def run(*command, cwd=None):
    env = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    done = subprocess.run([str(part) for part in command], cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    return done.stdout


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_init_and_rehearse_work_after(tmp_path, route):
    clone, venv, project = tmp_path / "clone", tmp_path / "venv", tmp_path / "my project"
    ignored = (ROOT / ".gitignore").read_text().replace("/", "").split()
    shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns(".git", *ignored))
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    packages = Path(
        run(venv / "bin/python", "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip()
    )
    (packages / "lent.pth").write_text(sysconfig.get_path("purelib"))
    pip = (venv / "bin/python", "-m", "pip")
    if route == "wheel":
        run(*pip, "wheel", *PIP, "--wheel-dir", tmp_path, clone)
        source = next(tmp_path.glob("*.whl"))
    else:
        for step in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "all"],
        ):
            run("git", *step, cwd=clone)
        source = f"git+file://{clone}"
    run(*pip, "install", *PIP, "--ignore-installed", source)
    shutil.rmtree(clone)

    assert {path.name.partition("-")[0] for path in packages.iterdir()} == {"hardpoint", "lent.pth"}
    assert (packages / "hardpoint/py.typed").exists() and not (packages / "hardpoint/tests").exists()
    data = {
        path.relative_to(ROOT)
        for folder in ("cli", "hardware", "plan", "policy", "sandbox")
        for path in (ROOT / folder).rglob("*.*")
        if path.suffix != ".pyc"
    }
    assert [path for path in data if not (packages / "hardpoint" / path).exists()] == []
    project.mkdir()
    hardpoint = venv / "bin/hardpoint"
    assert str(venv) in run(
        venv / "bin/python", "-c", "import hardpoint; print(hardpoint.__file__)", cwd=project
    )
    assert run(hardpoint, "--version") == f"hardpoint {__version__}\n"
    on_azure = tmp_path / "on azure"
    on_azure.mkdir()
    run(hardpoint, "init", "--aks", cwd=on_azure)
    assert (on_azure / ".github/workflows/preview.yml").exists()
    run(hardpoint, "init", cwd=project)
    assert "1 hyperlight.dev/hypervisor" in run(hardpoint, "rehearse", cwd=project)
