"""Every released format version still opens whole.

The files in stored/ are as a release wrote or took them, with made-up figures. Never rewrite one:
a new format version gets a new file. benchmark-1.json is from adc85f4, and the rest from aab7f75.
"""

import json
import re
import shutil
from pathlib import Path

from configured_host import Configured
from debian_python import python
from rigs.captures import SHARED, replayer
from xenio_bench.suite.plan import Run
from xenio_bench.suite.results import load
from xenio_cache import machine
from xenio_cache.machine import Cache
from xenio_cache.studies import tables
from xenoprof.__main__ import run as xenoprof

STORED = Path(__file__).with_name("stored")


def page(module, name, directory):
    path = Path(shutil.copy(STORED / name, directory))
    result = python(module, path)
    assert result.returncode == 0, result.stderr
    return path.with_suffix(".html").read_text()


def test_settings_1(tmp_path, capsys):
    host = Configured(tmp_path, capsys)
    text = (STORED / "settings-1.conf").read_text()
    host.apply(text)
    settings, domains, bridges = host.state()
    whole_host = dict(re.findall(r"(\S+) = (\S+)", text.split("[")[0])[1:])
    assert len(whole_host) == 12
    assert {key: str(settings[key]) for key in whole_host} == whole_host
    assert {"domid": 3, "name": "web", "cosched": "on", "steal": "default"} in domains
    assert bridges["br0"]["mode"] == "bypass"


def test_profile_1(tmp_path, capsys):
    def run(*words):
        assert xenoprof([*words, str(STORED / "profile-1.data")]) == 0
        return capsys.readouterr().out

    report = json.loads(run("report", "--json"))
    assert [(row["owner"], row["symbol"], row["samples"]) for row in report["rows"]] == [
        ("xen", "memcpy", 35),
        ("dom0", "br_forward", 25),
        ("web", "memcpy", 15),
        ("web", "[user]", 10),
        ("dom0", "tcp_ack", 8),
        ("xen", "schedule", 4),
        ("web", "[unknown]", 2),
        ("xen", "[unknown]", 1),
    ]
    totals = {"xen": "4.17.5", "idle": 90, "others": 7, "lost": 3, "packets": 1000}
    assert {key: report[key] for key in totals} == totals
    by_vcpu = json.loads(run("report", "--json", "--by", "vcpu"))["rows"]
    assert sum(row["samples"] for row in by_vcpu) == 100
    run("flame", "-o", str(tmp_path / "flame.html"))
    assert "br_forward" in (tmp_path / "flame.html").read_text()


def test_capture_1():
    """A frame of two lines arrives, and one of them is read."""
    replays = (replayer().run(STORED / "capture-1.capture", SHARED, p) for p in ("none", "ddio"))
    assert [(each.packets, each.events().memory) for each in replays] == [(1, 1), (1, 0)]


def test_machine_1():
    assert machine.load(STORED / "machine-1.conf") == machine.Machine(
        name="machine-1",
        cores=8,
        issue=4,
        prefetch=4,
        l1=Cache(32 << 10, 8, 4),
        l2=Cache(512 << 10, 8, 12),
        llc=Cache(32 << 20, 16, 46),
        cores_per_llc=4,
        memory_cycles=350,
        remote_cycles=350,
    )


def test_dca_study_1(tmp_path):
    _, cycles, landed, *_ = tables.every(json.loads((STORED / "dca-study-1.json").read_text()))
    assert {row[1]: row[2] for row in cycles.rows[1:]} == {
        "none": "3,000",
        "conventional": "2,603",
        "aware": "2,206",
        "<mine>": "1,809",
    }
    assert [row[3] for row in landed.rows[1:]] == ["0.0%", "20.0%", "100.0%"]
    assert "2,603" in page("xenio_cache.studies.page", "dca-study-1.json", tmp_path)


def test_benchmark_results_1(tmp_path):
    runs = load(STORED / "benchmark-1.json").runs
    assert runs == {
        Run("steal", "credit", side, "A stream", repeat): {"dom0_cpu": cpu, "throughput": 10 * cpu}
        for side, first in (("off", 20), ("on", 30))
        for repeat, cpu in enumerate((first, first + 1))
    }
    html = page("xenio_bench.suite.page", "benchmark-1.json", tmp_path)
    assert re.search("A stream.*1.49", html, re.DOTALL)


def test_benchmark_results_2(tmp_path):
    results = load(STORED / "benchmark-2.json")
    cycles = {run.contender: figures["modelled_cycles"] for run, figures in results.runs.items()}
    assert cycles == {"stock": 1000, "tuned": 600, "xenio": 550}
    assert ([row.name for row in results.rows], results.failures) == (
        ["datapath"],
        ["a boot timed out"],
    )
    assert "0.55" in page("xenio_bench.suite.page", "benchmark-2.json", tmp_path)


def test_benchmark_results_3(tmp_path):
    results = load(STORED / "benchmark-3.json")
    cycles = {run.contender: round(each["modelled_cycles"]) for run, each in results.runs.items()}
    assert cycles == {"stock": 177315, "tuned": 137684, "xenio": 147532, "kvm": 75507}
    assert (results.rate, tuple(results.prices)) == (8e9, (400, 25, 1000))
    assert "0.83" in page("xenio_bench.suite.page", "benchmark-3.json", tmp_path)
