"""`make dca ONLY=policies`, on captures whose figures are worked out on paper."""

import base64
import json
import re
from pathlib import Path

import pytest

from debian_python import python
from rigs.captures import Capture, replayer, tcp
from xenio_cache.studies.comparison import captures, tables
from xenio_cache.studies.comparison.sweeps import SWEEPS


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Ten frames of four lines, each in its own page and flow. dom0 reads two lines of each."""
    story = Capture()
    for n in range(10):
        story.frame(64 * n, 4, head=tcp(port=n)).load(64 * n, 64 * n + 2)
        story.load(5000 + 2 * n, site="hungry", core=1)
    directory = tmp_path_factory.mktemp("captures")
    for path in captures.paths(directory).values():
        story.save(path)
    return directory


@pytest.fixture(scope="module")
def report(saved):
    """What it printed, its JSON and its page."""
    result = python("xenio_cache.studies", ONLY="policies", CAPTURES=str(saved))
    assert (result.returncode, "Booting" in result.stderr) == (0, False), result.stderr
    page = Path(re.search(r"the report is (\S+),", result.stderr)[1])
    source = page.with_suffix(".json")
    yield result.stdout, json.loads(source.read_text())["comparison"], page.read_text()
    page.unlink()
    source.unlink()


def test_the_tables_on_paper(report):
    taken, bulk, *_, papers = (table.rows for table in tables.every(report[1]))
    assert taken[4][1:] == ["10", "256", "400", "1"]
    rows = {row[0]: row[1:] for row in bulk[1:]}
    # 400 instructions at two a cycle, without the hungry guest's. A miss is 397, and a hit 11.
    assert rows["none"] == ("2.00 + 0.0", "0.0", "0.0", "0.0%", "994", "994", "0")
    assert [rows[each][4] for each in ("ddio", "header-only")] == ["222", "608"]
    assert [rows[each][6] for each in ("tcb", "iotlb")] == ["400", "1,600"]
    ours = {row[0].partition(":")[0]: row[2] for row in papers[1:]}
    assert ours["header-only"] == "-38.8% to -38.8%"
    assert ours["iotlb"] == "4,096.0, then 409.6"


def test_every_policy_is_compared_swept_and_set_beside_its_paper(report):
    printed, stored, page = report
    policies = replayer().policies()
    assert set(policies) <= set(stored["compared"])
    papers = printed.partition("Beside the papers")[2]
    bars, lines = (
        base64.b64decode(source).decode() for source in re.findall(r'base64,([^"]*)"', page)
    )
    assert all(word in bars for word in ("Misses", "Write-backs", "Cycles", *policies))
    assert len(SWEEPS) == 8
    for sweep in SWEEPS:
        assert f"\n{sweep.policy}: " in papers
        assert sweep.policy in lines


def test_a_missing_or_wrong_capture_is_named(saved, tmp_path):
    result = python("xenio_cache.studies", CAPTURES=str(tmp_path))
    assert (result.returncode, "has no tcp.capture" in result.stderr) == (1, True)
    assert "Booting" not in result.stderr
    for path in captures.paths(tmp_path).values():
        path.write_bytes((saved / path.name).read_bytes()[:-1])
    result = python("xenio_cache.studies", ONLY="policies", CAPTURES=str(tmp_path))
    assert (result.returncode, "tcp.capture is truncated" in result.stderr) == (1, True)
