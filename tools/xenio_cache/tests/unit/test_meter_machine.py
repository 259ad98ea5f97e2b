"""Machine files: the shipped ones, other spellings, and what a wrong one is told."""

import re
from dataclasses import replace

import pytest

from xenio_cache import machine
from xenio_cache.machine import Cache, Machine
from xenio_meter import MeterError

GOOD = """\
version = 1
[cpu]
cores = 4
issue = 2
prefetch = 0
[l1]
size = 48 KiB
ways = 12
cycles = 5
[llc]
size = 2 MiB
ways = 8
cycles = 14
cores = 2
[memory]
cycles = 400
remote = 200
"""
L1, LLC = Cache(48 << 10, 12, 5), Cache(2 << 20, 8, 14)
EXPECTED = Machine("mine", 4, 2, 0, L1, None, LLC, 2, 400, 200)


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, encoding="utf-8"):
        (tmp_path / "mine.conf").write_bytes(text.encode(encoding))
        return machine.load(tmp_path / "mine.conf")

    return write_and_load


def test_the_shipped_machines():
    machines = {name: machine.load(name) for name in machine.shipped()}
    shapes = {name: (each.llcs, each.cores_per_llc) for name, each in machines.items()}
    assert shapes == {
        "table-4.1": (1, 4),
        "table-7.4": (4, 1),
        "xeon-5335": (4, 2),
        "zen3-chiplet": (2, 4),
    }
    assert machines["xeon-5335"].llc_of_cpu == [0, 0, 1, 1, 2, 2, 3, 3]
    l1, l2 = Cache(32 << 10, 2, 3), Cache(2 << 20, 8, 14)
    assert machines["table-7.4"] == Machine("table-7.4", 4, 2, 4, l1, None, l2, 1, 400, 400)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("\n", "  # why\n\n\t"),
        ("\n", "; why\n"),
        (" = ", "="),
        (" KiB", "KiB"),
        ("[l1]", "[ L1 ]"),
        ("ways", "Ways"),
        ("version", "\ufeffversion"),
    ],
)
def test_other_spellings_mean_the_same(load, old, new):
    assert load(GOOD.replace(old, new)) == EXPECTED


def test_an_l2_is_optional(load):
    with_l2 = load(GOOD + "[l2]\nsize = 1280 KiB\nways = 10\ncycles = 9")
    assert with_l2 == replace(EXPECTED, l2=Cache(1280 << 10, 10, 9))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "version = 1",
            "version = 2\nnew = 1",
            ": line 1: version = 2: this meter reads version 1",
        ),
        ("version = 1", "", ": line 1: the top of the file lacks `version = ...`"),
        ("issue = 2", "issue: 2", ": line 4: expected KEY = VALUE, not 'issue: 2'"),
        ("issue = 2", "isue = 2", ": line 4: unknown key isue; [cpu] has cores, issue, prefetch"),
        ("issue = 2", "issue = 1.5", ": line 4: issue = 1.5: expected a whole number from 1 to 16"),
        ("issue = 2", "issue =", ": line 4: issue = : expected a whole number"),
        ("issue = 2", "cores = 8", ": line 4: cores is already set on line 3"),
        ("cores = 4", "cores = 0", ": line 3: cores = 0: expected a whole number from 1 to 256"),
        ("[llc]", "[l3]", ": line 10: unknown section [l3]; there are [cpu], [l1], [l2], [llc]"),
        ("[llc]", "[l1]", ": line 10: [l1] already began on line 6"),
        ("ways = 8\n", "", ": line 10: [llc] lacks `ways = ...`"),
        ("2 MiB", "2 MB", ": line 11: size = 2 MB: expected a whole number of KiB or MiB"),
        ("2 MiB", "3 MiB", ": line 11: size = 3 MiB: 8 ways of 64-byte lines make 6144 sets"),
        ("48 KiB", "49 KiB", ": line 7: size = 49 KiB: 12 ways of 64-byte lines make 65.33"),
        ("2 MiB", "0 MiB", ": line 11: size = 0 MiB: 8 ways of 64-byte lines make 0 sets"),
        (
            "cores = 2",
            "cores = 3",
            ": line 14: cores = 3: the machine's 4 cores do not divide by that",
        ),
        (
            "remote = 200",
            "remote = 9",
            ": line 17: remote = 9: that is quicker than the level before",
        ),
        (GOOD[GOOD.index("[memory]") :], "", ": there is no [memory] section"),
    ],
)
def test_a_wrong_file_names_its_line_and_the_cause(load, old, new, message):
    with pytest.raises(MeterError, match=re.escape(f"mine.conf{message}")):
        load(GOOD.replace(old, new))


def test_what_is_no_machine_file(load, tmp_path):
    with pytest.raises(MeterError, match="mine.conf: line 18: this is not in UTF-8"):
        load(GOOD + "wait = 1 \N{MICRO SIGN}s", "latin-1")
    with pytest.raises(MeterError, match="xeon is not a file, nor one of table-4.1, table-7.4, "):
        machine.load("xeon")
    with pytest.raises(MeterError, match="cannot read .*Is a directory"):
        machine.load(tmp_path)
