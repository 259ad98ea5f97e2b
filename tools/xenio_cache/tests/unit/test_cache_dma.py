"""The full model in a real QEMU, whose virtio NIC receives frames for a bare-metal program."""

import socket
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pytest

from meter.board import Board
from rigs.captures import replayer
from rigs.nic import FRAME, NIC, PROGRAM
from xenio_cache import build, landing, machine
from xenio_cache.capture import Origin, Spool
from xenio_cache.engine import Engine, plugin_options
from xenio_cache.events import Access, Events, added
from xenio_cache.landing import Landing
from xenio_cache.wiring import Wiring
from xenio_meter.memory import QemuMemory

MACHINE = replace(machine.load("table-7.4"), cores=2, prefetch=0)
WIRING = Wiring(range(0x30000, 0x31000), {"00:16:3e:00:00:0a": 5})


def save(board, noted, blocks, path):
    origins = [Origin(block, "xen", virtual) for block, virtual, _ in noted]
    Spool(board.directory / "spool", 2, origins).save(
        path,
        build.packer(),
        [("xen", block.virtual, block.counts) for block in blocks],
        {"xen": "xen"},
        lambda _, virtual: board.symbols.find(virtual),
    )


def receive(frozen, capture=None):
    """Run nic.s. Returns its symbols, and the model's reading of the last eight frames.

    With `capture`, saves one there, in which the first frame is warm-up.
    """
    with tempfile.TemporaryDirectory() as name, socket.socket(socket.AF_UNIX) as wire:
        board = Board(PROGRAM, Path(name), [0, 1])
        second, switch = map(board.symbols.address, ("second", "switch"))
        options = plugin_options(MACHINE, range(second, switch + 1), switch)
        with board.powered(options=options, more=NIC):
            probe, engine = board.probe, Engine(board.probe, MACHINE)
            probe.start()
            board.wait(1)
            with probe.paused():
                engine.program(QemuMemory(probe.qmp, board.directory / "page"), WIRING)
                engine.freeze_map(frozen)
                if capture:
                    engine.begin_capture(board.directory / "spool", [])
            wire.connect(f"{name}/wire")
            wire.sendall(FRAME)
            board.wait(2)
            probe.start()
            wire.sendall(FRAME * 8)
            board.wait(3)
            with probe.stop() as blocks:
                in_guest = {block.host for block in blocks if block.virtual < second}
                if capture:
                    assert engine.captured() == 8
                    save(board, engine.end_capture(), blocks, capture)
                return board.symbols, engine.read(lambda _, host: 5 if host in in_guest else "xen")


def test_each_policy_pays_for_where_it_put_the_frames():
    symbols, reading = receive(frozen=False)
    assert (reading.nic_lines, reading.unreadable) == (80, 0)
    reads = defaultdict(list)
    for tally in reading.tallies:
        if tally.access == Access.NIC_READ:
            policy = list(reading.policies)[tally.policy]
            reads[policy, symbols.find(tally.virtual).name].append(tally.events)
    near, far = Events(llc=40), Events(remote=40, written_back=40)
    expected = {
        "none": (Events(memory=40), Events(memory=40)),
        "conventional": (near, far),
        "aware": (far, near),
    }
    for policy, events in expected.items():
        assert (added(reads[policy, "driver_reads"]), added(reads[policy, "guest_reads"])) == events


@pytest.mark.parametrize(("frozen", "place"), [(False, "core"), (True, "elsewhere")])
def test_a_frozen_map_misses_a_guest_that_moved(frozen, place):
    _, reading = receive(frozen)
    scores = landing.score(reading.timeline, MACHINE.llc_of_cpu)
    aware = list(reading.policies).index("aware")
    assert sum(scores[Landing(5, aware, state, place)] for state in landing.STATES) == 8


def test_a_replay_of_a_capture_is_the_live_model_again(tmp_path):
    symbols, reading = receive(frozen=False, capture=tmp_path / "nic.capture")
    for number, policy in enumerate(reading.policies):
        replayed = replayer().run(tmp_path / "nic.capture", MACHINE, policy)
        assert (replayed.packets, replayed.counts["nic"]["lines"]) == (8, 80)
        live = defaultdict(list)
        for tally in (each for each in reading.tallies if each.policy == number):
            live[symbols.find(tally.virtual).name, tally.access].append(tally.events)
        assert {key: added(events) for key, events in live.items()} == {
            (cost.function, access): events
            for cost in replayed.costs
            for access, events in zip(Access, cost.events, strict=True)
            if any(events)
        }
        # Four sweeps of ten lines, and the finish.
        (guest,) = (cost for cost in replayed.costs if cost.function == "guest_reads")
        assert guest.instructions == 4 * (2 + 3 * 10) + 2
