"""The tables of JSON keys have all that the commands print, and no key that they do not."""

import json
import re

import pytest

from command_lines import TOOLS
from fake_host import table
from profiles import encode
from watched_host import Watched
from xenio import json_keys
from xenio.__main__ import run
from xenio.ab.result import Result
from xenio.ethtool import Offloads
from xenio.samples import NIC
from xenio.trace_report import Findings
from xenoprof import analysis, diff, help_tables, report

# Their own keys are names, of devices or counters for example.
BY_NAME = "settings counters slow vifs receive transmit evidence owners lost_by_domain".split()
OBJECTS_BY_NAME = ("bridges", "backlogs", "drops", "stages")


def keys(value, under=None):
    if isinstance(value, list):
        return {key for each in value for key in keys(each)}
    if not isinstance(value, dict) or under in BY_NAME:
        return set()
    if under in OBJECTS_BY_NAME:
        return keys(list(value.values()))
    return {*value, *(key for name, each in value.items() for key in keys(each, name))}


def terms(given):
    return {key for term in given.rows for key in term.split(", ") if not key.startswith("-")}


def check(tables, printed):
    assert terms(tables[0]) == set(printed)
    listed = {key for each in tables for key in terms(each)}
    quoted = re.findall(r"`(\w+)`", " ".join(text for t in tables for text in t.rows.values()))
    assert listed <= keys(printed) <= {*listed, *quoted}


@pytest.fixture
def host(tmp_path, capsys):
    host = Watched(tmp_path, capsys)
    host.ethtool["vif3.0"] = Offloads(["tso"], [])  # for a finding and a cause, each with a fix
    list(host.readings())
    return host


@pytest.mark.parametrize(
    ("command", "tables"),
    [
        ("top --count 1 --interval 0.01", json_keys.TOP),
        ("why web --duration 0.1", json_keys.WHY),
        ("doctor", json_keys.DOCTOR),
    ],
)
def test_a_hosts_reports(host, command, tables):
    run([*command.split(), "--json"], host)
    check(tables, json.loads(host.capsys.readouterr().out))


def test_status_with_xens_own_columns(host):
    source = (TOOLS.parent / "xen/common/sched/xenio/status.c").read_text()
    head = re.search(r'"(domid\\tvcpu\\t.*?)\\n"', source, re.DOTALL)[1]
    columns = re.sub(r'(?s)".*?"', "", head).split(r"\t")
    host.xen.files["/xenio/vcpus"] = table(" ".join(columns), "0 " * len(columns))
    check(json_keys.STATUS, host.status())


def test_ab():
    check(json_keys.AB, json.loads(Result(["true"], ["steal"], True, [1, 2], [2, 3]).to_json()))


def test_trace(host):
    findings = Findings(host, 1)
    findings.add([([1, 2, 3, 4, 5, 6], NIC, 3, 1)])
    check(json_keys.TRACE, json.loads(findings.to_json()))


@pytest.mark.parametrize("by", analysis.KEYS)
def test_xenoprof(tmp_path, by):
    (tmp_path / "p").write_bytes(encode())
    profile = analysis.load(tmp_path / "p")
    summary, rows = help_tables.REPORT
    own = rows._replace(rows={"--by": rows.rows[f"--by {by}"]})
    check([summary, own], report.to_json(profile, by))
    compared = diff.to_json(profile, profile, by)
    row = {k: v for k, v in compared["rows"][0].items() if k not in analysis.KEYS[by]}
    check(help_tables.DIFF, compared | {"a": {}, "b": {}, "rows": [row]})
