"""`xenio trace`, against a stand-in for the BPF program."""

import json
import os
import re
import signal
import sys
import time

import pytest

from fake_host import FakeHost
from xenio import samples
from xenio.__main__ import run
from xenio.samples import HOST, NIC
from xenio_build.config import ROOT

BRIEF = "--duration 0.01"
INWARD = ([1000, 3000, 3100, 13100, 14100, 14600], NIC, 3, 1)
OUTWARD = ([1000, 1200, 1300, 1400, 0, 0], 3, NIC, 44)
DROPPED = ([0, 0, 1000, 0, 0, 0], HOST, 4, 1)


class FakeProgram:
    """Each read gives the next of `batches`, or calls it."""

    def __init__(self):
        self.batches, self.lost = [[INWARD]], 0
        self.request, self.attached, self.closed = None, False, False

    def __call__(self, path, section, constants):
        self.request = samples.REQUEST.unpack(constants)
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.closed = True

    def attach(self):
        self.attached = True

    def data(self, section):
        return samples.LOST.pack(self.lost)

    def ring(self, name):
        return self._take

    def _take(self, most):
        batch = self.batches.pop(0) if self.attached and self.batches else []
        if callable(batch):
            batch = batch() or []
        return [samples.RECORD.pack(*stamps, *rest) for stamps, *rest in batch]


@pytest.fixture
def host(tmp_path, capfd):
    for device in ("vif-3-0", "vif-3-1", "vif-4-0", "vbd-5-51712"):
        (tmp_path / "bus/xen-backend/devices" / device).mkdir(parents=True)
    return FakeHost(tmp_path, capfd)


@pytest.fixture
def bpf(host, monkeypatch):
    bpf = FakeProgram()
    monkeypatch.setattr(samples, "BpfObject", bpf)
    return bpf


def trace(host, options, *program):
    """The status, the output, and what follows the line that says that it has started."""
    status = run(["trace", *options.split(), *(["--", *program] if program else [])], host)
    out, err = host.capsys.readouterr()
    started, *rest = err.splitlines()
    assert started.startswith("xenio: tracing")
    return status, out, rest


def test_the_table(host, bpf):
    bpf.batches, bpf.lost = [[OUTWARD, INWARD, INWARD, DROPPED]], 7
    status, out, _ = trace(host, BRIEF)
    assert (status, bpf.request, bpf.closed) == (0, (100, samples.ANY_GUEST), True)
    assert out.split("\n\n")[1:] == [
        "NIC -> web (domain 3)\n"
        "STAGE   COUNT  P50   P90   P99   MAX\n"
        "nic     2      2.0   2.0   2.0   2.0\n"
        "bridge  2      0.1   0.1   0.1   0.1\n"
        "queue   2      10.0  10.0  10.0  10.0\n"
        "copy    2      1.0   1.0   1.0   1.0\n"
        "notify  2      0.5   0.5   0.5   0.5\n"
        "total   2      13.6  13.6  13.6  13.6",
        "web (domain 3) -> NIC\n"
        "STAGE   COUNT  P50  P90  P99  MAX\n"
        "fetch   1      0.2  0.2  0.2  0.2\n"
        "bridge  1      0.1  0.1  0.1  0.1\n"
        "queue   1      0.1  0.1  0.1  0.1\n"
        "total   1      0.4  0.4  0.4  0.4",
        "dom0 -> ? (domain 4)\nUnfinished: 1 dropped or split in the queue",
        "Lost: 7 samples found no room; raise --every\n",
    ]


def test_json(host, bpf):
    bpf.batches = [[OUTWARD]]
    report = json.loads(trace(host, f"{BRIEF} --json --every 5")[1])
    [path] = report.pop("paths")
    assert report.pop("seconds") >= 0.01 and report == {"version": 1, "every": 5, "lost": 0}
    times = dict.fromkeys(["p50_ns", "p90_ns", "p99_ns", "max_ns"], 400)
    assert path.pop("stages")["total"] == {"count": 1, **times}
    assert path == {
        "from": {"kind": "guest", "domid": 3, "name": "web"},
        "to": {"kind": "nic", "domid": None, "name": None},
        "packets": 1,
        "frames": 44,
        "unfinished": 0,
        "frozen": 0,
        "invalid": 0,
    }


@pytest.mark.parametrize(("name", "shown"), [("007", "007"), ("a\n\x1b[2J", r"a\n\x1b[2J")])
def test_a_name_stays_text(host, bpf, name, shown):
    host.xen.names[3], bpf.batches = name, [[INWARD], [INWARD]]
    assert f"NIC -> {shown} (domain 3)\n" in trace(host, BRIEF)[1]
    assert json.loads(trace(host, f"{BRIEF} --json")[1])["paths"][0]["to"]["name"] == name


@pytest.mark.parametrize("domain", ["web", "3"])
def test_one_guest_is_chosen_under_any_hypervisor(host, bpf, domain):
    host.boot_stock_xen()
    assert trace(host, f"{BRIEF} --every 1 --domain {domain}")[0] == 0
    assert bpf.request == (1, 3)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_prints_what_there_is_even_of_a_guest_that_has_gone(host, bpf, number):
    before = signal.getsignal(number)
    bpf.batches = [[INWARD], host.xen.names.clear, lambda: os.kill(os.getpid(), number), [INWARD]]
    status, out, _ = trace(host, "--duration 600")
    assert status == 0 and "NIC -> web" in out and "total   2" in out
    assert bpf.closed and signal.getsignal(number) == before


def test_a_command_keeps_its_arguments_and_stays_out_of_the_json(host, bpf):
    status, out, rest = trace(host, "--json", "echo", "--", "--every")
    assert (status, rest) == (0, ["-- --every"]) and json.loads(out)["paths"]


def test_a_command_that_fails_still_gets_its_report(host, bpf):
    status, out, rest = trace(host, "", "sh", "-c", "exit 3")
    assert (status, rest) == (1, ["xenio: sh exited with status 3"]) and "total" in out
    missing = ["xenio: cannot run /no/such: No such file or directory"]
    assert trace(host, "", "/no/such") == (1, "", missing)


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_signal_ends_the_command_too(host, bpf, tmp_path):
    ended = tmp_path / "ended"
    program = f"""if True:
        import os, signal, time
        signal.signal(signal.SIGTERM, lambda *_: os._exit(open({str(ended)!r}, "w").write("")))
        os.kill(os.getppid(), signal.SIGTERM)
        time.sleep(60)"""
    assert trace(host, "", sys.executable, "-c", program)[0] == 0
    deadline = time.monotonic() + 30
    while not ended.exists():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_no_traffic(host, bpf):
    bpf.batches = []
    said = ["xenio: no packet to or from a guest was sampled; with little traffic, try --every 1"]
    assert trace(host, BRIEF) == (1, "", said)
    status, out, rest = trace(host, f"{BRIEF} --json")
    assert (status, json.loads(out)["paths"], rest) == (1, [], said)


def test_what_the_host_lacks_is_named(host):
    for domain in ("db", "5", "0"):
        assert f"no such guest with a vif: {domain}" in host.fail(f"trace --domain {domain}")
    host.load_debians_netback()
    assert "Debian's netback module is loaded" in host.fail("trace")
    host.root = False
    assert "not root" in host.fail("trace")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        *((f"--every {n}", "from 1 to 1000000") for n in ("0", "1000001", "1.5", "x")),
        *((f"--duration {s}", "seconds above 0") for s in ("0", "-1", "nan", "inf", "soon")),
        ("--duration 1 -- true", "not both"),
        ("--", "expected a command"),
        ("--often", "unrecognized"),
    ],
)
def test_a_bad_option_gets_one_line(host, options, cause):
    with pytest.raises(SystemExit, match="2"):
        run(["trace", *options.split()], host)
    [line] = host.capsys.readouterr().err.splitlines()
    assert cause in line


def test_the_program_attaches_to_each_of_netbacks_tracepoints():
    header = (ROOT / "dom0-kernel/netback/xenio_trace.h").read_text()
    program = (ROOT / "dom0-kernel/trace/trace.bpf.c").read_text()
    offered = set(re.findall(r"DEFINE_EVENT\(\w+, (\w+),", header))
    assert offered and offered == set(re.findall(r"ON\((xenvif_\w+),", program))
    for name, value in (("END_HOST", HOST), ("END_NIC", NIC)):
        assert re.search(rf"#define {name}\s+{value:#x}\n", program)
