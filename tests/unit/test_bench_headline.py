"""docs/results.md, the README's table and its plot say what docs/results.json holds."""

import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from fake_bench import DEFAULT, bench
from pages import DOCS
from xenio_bench.suite.plan import Choice

ROOT = DOCS.parent


@pytest.fixture
def root(tmp_path):
    (tmp_path / "docs/figures").mkdir(parents=True)
    shutil.copy(ROOT / "README.md", tmp_path)
    return tmp_path


def publish(root):
    command = [ROOT / "scripts/tool", "xenio_bench.headline", "--root", root]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def words(root):
    """The plot's geometry differs between versions of matplotlib."""
    plot = ElementTree.parse(root / "docs/figures/headline.svg")
    return [each.text for each in plot.iterfind(".//{*}text")]


def test_the_pages_are_up_to_date(root):
    shutil.copy(DOCS / "results.json", root / "docs")
    assert publish(root).returncode == 0
    cure = "run scripts/tool xenio_bench.headline"
    for name in ("README.md", "docs/results.md"):
        assert (ROOT / name).read_text() == (root / name).read_text(), cure
    assert words(ROOT) == words(root), cure


def test_known_figures_reach_every_page(root):
    bench(DEFAULT, root, given=root / "docs/results.json")
    result = publish(root)
    assert result.returncode == 0, result.stderr
    assert "| KVM |" + " 0.69 |" * 8 in (root / "README.md").read_text()
    page = (root / "docs/results.md").read_text()
    assert "| Pings to four | 0.55 (0.55 to 0.55) | 0.92 (0.92 to 0.92) | 0.69 (" in page
    assert "| UDP out | throughput, Mb/s | 100 | 100 | 50.0 | 100 |" in page
    assert words(root).count("0.92") == 8


def test_switches_and_placements_are_compared_with_their_own_rivals(root):
    bench(Choice(["datapath", "features", "rss"]), root, given=root / "docs/results.json")
    result = publish(root)
    assert result.returncode == 0, result.stderr
    page = (root / "docs/results.md").read_text()
    assert "| `gather` |" + " 0.80 |" * 5 + " 0.80 (0.80 to 0.80) |" in page
    assert "| stock 0.55 (0.55 to 0.55); no-cosched 0.80 (0.80 to 0.80); no-steer 0.80 (" in page
    assert "| cross-LLC lines | modelled | 1.0 | stock 0.25 (" in page


def test_results_without_a_rival_are_refused(root):
    bench(
        Choice(["datapath"], contenders=["stock", "xenio"]), root, given=root / "docs/results.json"
    )
    result = publish(root)
    assert result.returncode == 1 and "lack some of the runs" in result.stderr
    assert not (root / "docs/results.md").exists()
