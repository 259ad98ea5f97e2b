"""The Python package, installed by pip where there is no checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from pages import blocks
from xenio_build.config import ROOT

HIDDEN = ("PYTHONPATH", "XENIO_CHECKOUT")
PROFILE = ROOT / "tests/unit/stored/profile-1.data"


def run(*words, cwd, check=True, **variables):
    env = {name: value for name, value in os.environ.items() if name not in HIDDEN} | variables
    done = subprocess.run(
        words, cwd=cwd, env=env, capture_output=True, text=True, timeout=600, check=False
    )
    assert not (check and done.returncode), done.stdout + done.stderr
    return done.stdout if check else done.stderr


def wheel(home):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", home, ROOT / "tools", cwd=home)
    [built] = home.glob("xenio-*.whl")
    return built


def git_url(home):
    """Of the files as they are now, which may not be committed."""
    shutil.copytree(ROOT / "tools", home / "tools", ignore=shutil.ignore_patterns("__pycache__"))
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "all"]):
        run(*git, *words, cwd=home)
    return f"git+file://{home}#subdirectory=tools"


@pytest.fixture(scope="module", params=[wheel, git_url])
def installed(request, tmp_path_factory):
    """A directory with a virtual environment, and a profile that the first release wrote."""
    home, source = tmp_path_factory.mktemp("user"), tmp_path_factory.mktemp("source")
    run(sys.executable, "-m", "venv", "venv", cwd=home)
    run("venv/bin/pip", "install", request.param(source), cwd=home)
    shutil.rmtree(source)
    shutil.copy(PROFILE, home / "xenoprof.data")
    return home


def test_xenoprof_opens_a_stored_profile(installed):
    ours = run(sys.executable, "-m", "xenoprof", "report", cwd=installed)
    assert "%" in ours and run("venv/bin/xenoprof", "report", cwd=installed) == ours
    run("venv/bin/xenoprof", "flame", "-o", "flame.html", cwd=installed)
    assert "<script" in (installed / "flame.html").read_text()


def test_the_documented_example_runs(installed):
    [example] = blocks("profiling.md", "python")
    assert run("venv/bin/python", "-c", example, cwd=installed).strip()


def test_the_lab_says_that_it_needs_a_checkout_and_can_be_given_one(installed):
    python = ("venv/bin/python", "-c")
    for options in ("", "kernel='6.12'"):
        program = f"from xenio_lab import *; Host(Options({options}))"
        last = run(*python, program, cwd=installed, check=False).splitlines()[-1]
        assert "LabError" in last and "set XENIO_CHECKOUT" in last
    assert not (installed / "build").exists()

    program = "import xenio_lab, xenio_build.config as c; xenio_lab.Options(); print(c.ROOT)"
    assert run(*python, program, cwd=installed, XENIO_CHECKOUT=str(ROOT)) == f"{ROOT}\n"
    assert run(installed / python[0], "-c", program, cwd=ROOT / "docs") == f"{ROOT}\n"
