"""The way in from the lab and the meter. nic.s plays the host, so only Xen and dom0 are faked."""

import socket
import tempfile
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from meter.board import Board, built_plugin, refusal
from rigs.captures import replayer
from rigs.nic import FRAME, NIC, PROGRAM
from xenio_cache import machine
from xenio_lab import LabError
from xenio_lab.metering import HostMeter
from xenio_meter import Meter, MeterError
from xenio_meter.symbols import SymbolTable

WIRING = """\
mfn frames
48 1
02:00:00:00:00:01
/local/domain/0/backend/vif/5/0/mac = "00:16:3e:00:00:0a"
"""
KALLSYMS = "ffffffff81000000 T rep_movs_alternative\nffffffff81000040 T _etext\n"
XEN = "ffff82d040200000 T memcpy\nffff82d040200040 T context_switch\n"


class Dom0:
    def __init__(self, logs):
        self._logs = logs
        self.wiring = WIRING

    def succeed(self, command):
        if "kallsyms" in command:
            (self._logs / "kallsyms").write_text(KALLSYMS)
        answers = {"xenhypfs": self.wiring, "xl": "Name ID\nDomain-0 0\nweb 5\n"}
        return answers.get(command.split()[0], "modules")


@pytest.fixture
def directory(monkeypatch):
    image = SimpleNamespace(symbols=SymbolTable(XEN, "xen"))
    monkeypatch.setattr("xenio_meter.meter.XenImage.load", lambda _: image)
    monkeypatch.setattr("xenio_meter.meter.RunningXen", lambda *_: None)
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def meter_of(directory, model, llcs=(0, 1, 2, 3)):
    return Meter(built_plugin(), directory, llcs, Path("xen-syms"), model)


def test_a_capture_through_the_lab_replays_as_its_report_says(directory):
    board, meter = Board(PROGRAM, directory, range(4)), meter_of(directory, "table-7.4")
    board.probe = meter._probe  # QEMU's monitor takes one client
    host, path = (
        HostMeter(meter, Dom0(directory), directory, lambda: None),
        directory / "nic.capture",
    )
    with ExitStack() as stack:
        stack.enter_context(board.powered(options=meter.full_model.plugin_options, more=NIC))
        wire = stack.enter_context(socket.socket(socket.AF_UNIX))
        host.mark()
        board.wait(1)
        with host.frozen_map():
            with pytest.raises(LabError, match="absent, which is not a directory"):
                host.capture(directory / "absent/nic.capture")
            host.capture(path, "a note")
            wire.connect(str(directory / "wire"))
            wire.sendall(FRAME)
            board.wait(2)
            host.mark()
            wire.sendall(FRAME * 8)
            board.wait(3)
            assert host.packets() == 8
            report = host.stop()
        with pytest.raises(LabError, match="no capture is being taken"):
            host.packets()
    assert (report.dca.packets("web"), report.to_json()["dca"]["nic_lines"]) == (8, 80)
    # The frozen map has the guest on the driver's CPU, which it has left.
    assert report.dca.events("aware") == report.dca.events("conventional")
    for policy in report.dca.policies:
        again = replayer().run(path, machine.load("table-7.4"), policy)
        assert (again.note, again.owners) == ("a note", ["unknown"])  # code in ROM has no owner
        assert again.events() == report.dca.events(policy)


def test_what_the_full_model_needs_is_named(directory):
    with pytest.raises(MeterError, match="table-7.4 needs a host with 4 LLCs, and 1 of its CPUs"):
        meter_of(directory, "table-7.4", [0, 0, 1, 1])
    with pytest.raises(MeterError, match="without a way to run commands in dom0"):
        meter_of(directory, "table-7.4").start()
    dom0 = Dom0(directory)
    dom0.wiring = "no such file"
    with pytest.raises(LabError, match="cannot tell where the core map is"):
        HostMeter(meter_of(directory, "table-7.4"), dom0, directory, lambda: None).start()
    plain = HostMeter(meter_of(directory, "llc"), dom0, directory, lambda: None)
    for use in (
        lambda: plain.capture(directory / "x"),
        plain.packets,
        plain.frozen_map().__enter__,
    ):
        with pytest.raises(LabError, match="give the meter a machine"):
            use()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("l1=3:2", "l1=3:2: expected a power of two"),
        ("l1=2:2", "the full model needs l1=, llc= and xen="),
        ("prefetch=33", "expected 1 to 32"),
        ("xen=1:2", "expected three addresses"),
        ("l1=2:2,llc=2:2,xen=1:2:1,caches=off", "cannot go with caches=off"),
        ("l1=2:2,llc=2:2,xen=1:2:1,llcs=0:1:0:1", "needs equal LLCs in order"),
    ],
)
def test_a_bad_option_of_the_plugins_is_named(directory, option, message):
    assert message in refusal(built_plugin(), option, directory)
