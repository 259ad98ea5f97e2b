"""docs/experiment.md, as a researcher follows it: every block, in order."""

import json
import os
import re
import subprocess

import pytest

from pages import DOCS, blocks

PAGE = "experiment.md"
ROOT = DOCS.parent
DEADLINE = 3600  # for one block, which may have both hypervisors to build
COMPARED = re.compile(
    r"^total cycles +([\d,]+) +([\d,]+) +([\d.]+) +([\d.]+) to ([\d.]+) +modelled", re.MULTILINE
)


@pytest.fixture
def follow(tmp_path, lab):
    """Runs a program where the page's paths lead to the checkout, and gives its output."""
    lab.close()
    for name in ("scripts", "tools"):
        (tmp_path / name).symlink_to(ROOT / name)
    env = {**os.environ, "XENIO_CHECKOUT": str(ROOT)}
    env.pop("PYTHONPATH", None)  # make's, which would hide the package that the page installs

    def run(*command):
        # timeout(1) ends the whole process group, and so the lab.
        limited = ["timeout", str(DEADLINE), *command]
        result = subprocess.run(
            limited, cwd=tmp_path, env=env, capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, f"{command[-1]}\n{result.stdout}{result.stderr}"
        return result.stdout

    return run


def numbers(texts):
    return [float(text.replace(",", "")) for text in texts]


@pytest.mark.full
def test_from_a_script_to_a_compared_result(follow, tmp_path):
    ran, compared, _ = (follow("bash", "-ec", block) for block in blocks(PAGE, "sh"))

    assert "1000 packets transmitted" in ran and "cross-LLC" in ran
    owners = json.loads((tmp_path / "results/ping.json").read_text())["owners"]
    assert all(owners[name]["instructions"] for name in ("xen", "dom0", "web"))

    assert compared.split()[:3] == ["ping", "stock", "xenio"]
    row = COMPARED.search(compared)
    assert row, compared
    stock, xenio, ratio, low, high = numbers(row.groups())
    assert stock > 0 and xenio > 0 and low <= ratio <= high

    (program,) = blocks(PAGE, "python")
    printed = follow(tmp_path / "venv/bin/python", "-c", program)
    stock, xenio, ratio = numbers(re.findall(r": ([\d,.]+)", printed))
    assert xenio > 0 and ratio == pytest.approx(xenio / stock, abs=0.01)
