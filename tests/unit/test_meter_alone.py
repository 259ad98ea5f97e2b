"""The meter, the lab and the benchmark in a copy of tools/ that has no xenio_cache."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from meter.board import Board, refusal
from xenio_build import plugin, steps
from xenio_build.config import BUILD, ROOT

ASK_FOR_A_MACHINE = """
import sys
from pathlib import Path

sys.path.insert(0, sys.argv[1])
import xenio_bench.__main__, xenio_lab.__main__
from xenio_meter import Meter
from xenio_meter.image import XenImage

program = Path(sys.executable)
XenImage.load = lambda path: object()
for model in ("llc", "none", "table-7.4"):
    Meter(program, Path("/"), [0], program, model).qemu_arguments()
    print(model)
"""


@pytest.fixture(scope="module")
def tools():
    # Under build/, which the compiler's root can see.
    with tempfile.TemporaryDirectory(dir=BUILD) as name:
        without = shutil.ignore_patterns("xenio_cache", "__pycache__")
        yield shutil.copytree(ROOT / "tools", Path(name, "tools"), ignore=without)


def test_only_a_machine_needs_the_folder(tools):
    # -S keeps out the installed package, which has it.
    command = [sys.executable, "-I", "-S", "-c", ASK_FOR_A_MACHINE, tools]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert result.stdout.split() == ["llc", "none"], result.stderr
    cause = "MeterError: the machine table-7.4 needs the full cache model, and tools/xenio_cache"
    assert cause in result.stderr


def test_the_plugin_builds_and_counts(tools, monkeypatch):
    for name in ("SOURCE", "FULL_MODEL"):
        monkeypatch.setattr(plugin, name, tools / getattr(plugin, name).relative_to(ROOT / "tools"))
    monkeypatch.setattr(plugin, "HOME", tools.parent)
    monkeypatch.setattr(plugin, "Step", lambda title, _, *rest: steps.Step(title, "alone", *rest))
    with steps.building():
        alone = plugin.build()
    monkeypatch.setattr("meter.board.built_plugin", lambda: alone)
    with tempfile.TemporaryDirectory() as name:
        program = "main: part reads; sweep read, DATA, 100; part rest; finish"
        with Board(program, Path(name), [0]).powered() as board:
            assert board.measure()["reads"].misses == 100
        assert "built without tools/xenio_cache" in refusal(alone, "l1=2:2", Path(name))
