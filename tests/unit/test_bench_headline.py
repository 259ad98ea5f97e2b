"""The README's plot shows the figures that docs/benchmark.md gives."""

import subprocess
from xml.etree import ElementTree

from pages import DOCS


def draw(*arguments):
    command = [DOCS.parent / "scripts/tool", "xenio_bench.headline", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def words(svg):
    """Its geometry differs between versions of matplotlib."""
    return [each.text for each in ElementTree.parse(svg).iterfind(".//{*}text")]


def test_the_plot_is_of_the_pages_table(tmp_path):
    result = draw("--output", tmp_path / "fresh.svg")
    assert result.returncode == 0, result.stderr
    fresh = words(tmp_path / "fresh.svg")
    assert "Guest to guest" in fresh
    assert words(DOCS / "figures/headline.svg") == fresh, "run scripts/tool xenio_bench.headline"


def test_a_page_without_the_table_is_named(tmp_path):
    result = draw("--page", DOCS / "lab.md", "--output", tmp_path / "fresh.svg")
    assert result.returncode == 1 and "lab.md has no table" in result.stderr
    assert not (tmp_path / "fresh.svg").exists()
