"""`make dca` without a VM: its options, its figures and its page."""

import base64
import json
import re

import pytest

from debian_python import python
from xenio_cache import machine
from xenio_cache.dca import DcaReport
from xenio_cache.engine import Reading, Tally
from xenio_cache.events import Access, Events
from xenio_cache.landing import Packet, Run
from xenio_cache.studies import tables
from xenio_meter import Counts
from xenio_meter.symbols import Symbol

POLICIES = ("none", "conventional", "aware", "<mine>")


def a_run(instructions):
    """Ten packets for a guest on core 3. Policy n has 40 - 10 n misses in the domain copy."""
    reading = Reading(
        machine.load("table-7.4"),
        policies=dict.fromkeys(POLICIES, 0),
        tallies=[
            Tally("xen", 0, n, Access.NIC_READ, Events(memory=40 - 10 * n, prefetched=50))
            for n in range(4)
        ],
        timeline=[Run(3, 1), *(Packet(1, [None, 0, 3, n % 4]) for n in range(10))],
    )
    sites = [("xen", 0, Counts(instructions))]
    return DcaReport(reading, sites, {1: "web"}, lambda *_: Symbol("memcpy")).to_json()


HOST = {"machine": "table-7.4", "sched": "credit2"}
RUNS = [a_run(instructions) for instructions in (8240, 28240, 88240)]
STORED = {
    "version": 1,
    "results": [{**HOST, "workload": "tcp", "cosched": None, "runs": RUNS}],
    "moves": [{**HOST, "frozen": True, "runs": RUNS[:1]}],
    "slowdowns": [{**HOST, "work": "md5", "full": [5, 6, 100], "counter": [2, 2, 3]}],
}


def test_the_tables_on_paper():
    misses, cycles, landed, thesis, _, slowdowns = (each.rows for each in tables.every(STORED))
    assert misses[2][1:] == ("conventional", "3.00 + 5.0", "3.00 + 5.0", "0.00 + 0.0", "0.0")
    # 28,240 instructions at two a cycle, and 40 or 30 misses of 397, for ten packets.
    assert cycles[1][1:5] == ("none", "3,000", "2,000 to 6,000", "1.000")
    assert (cycles[2][2], cycles[2][4], cycles[2][5]) == ("2,603", "0.868", "4,588")
    assert {row[1]: row[3] for row in landed[1:]} == {
        "conventional": "0.0%",
        "aware": "100.0%",
        "<mine>": "20.0%",
    }
    assert [row[2][:5] for row in thesis[1:]] == ["0.868", "0.735"]
    assert slowdowns[1][2:] == ("2.0", "6.0", "3.0")


def test_the_page_has_its_plots_and_needs_no_other_file(tmp_path):
    (tmp_path / "study.json").write_text(json.dumps(STORED))
    result = python("xenio_cache.studies.page", tmp_path / "study.json")
    assert result.returncode == 0, result.stderr
    page = (tmp_path / "study.html").read_text()
    (source,) = re.findall(r'(?:src|href)="([^"]*)"', page)
    picture = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")).decode()
    assert all(title in picture for title in ("Domain copy", "User copy", "Cycles", "landed"))
    assert "<td>&lt;mine&gt;</td>" in page
    assert "Beside the thesis" in page


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"version": 2}', "its version is 2"), ("[]", "is not from `make dca`"), ("{", "line 1")],
)
def test_a_foreign_file_is_refused(tmp_path, text, message):
    (tmp_path / "study.json").write_text(text)
    result = python("xenio_cache.studies.page", tmp_path / "study.json")
    assert (result.returncode, message in result.stderr) == (1, True), result.stderr


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"MACHINES": "table-7.4,xeon"}, "xeon is not a file, nor one of table-4.1, table-7.4"),
        ({"ONLY": "udp"}, "ONLY=udp is not one of tcp, web"),
        ({"RUNS": "0"}, "RUNS=0 is not a number above 0"),
    ],
)
def test_a_bad_option_is_named_before_any_boot(variables, message):
    result = python("xenio_cache.studies", **variables)
    assert (result.returncode, message in result.stderr) == (1, True), result.stderr
    assert "Booting" not in result.stderr
