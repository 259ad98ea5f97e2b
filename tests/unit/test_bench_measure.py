"""How the benchmark takes a figure: turns, disturbances, and its own senders."""

import os
import socket
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import pytest

from xenio_bench.suite import disturbance, measure, peer, sender, window
from xenio_bench.suite.disturbance import Reading
from xenio_bench.suite.plan import Run
from xenio_bench.suite.stage import Stage


@pytest.mark.parametrize(
    ("cpus", "available", "lost"), [(2, 2, 0), (2, 1, 0.5), (64, 6, 0), (64, 4, 0.2)]
)
def test_only_cpus_that_the_host_could_use_are_missed(cpus, available, lost):
    before, after = Reading(100, 7), Reading(110, 7 + 10 * available)
    assert disturbance.share_lost(before, after, cpus, wanted=5) == pytest.approx(lost)


def test_cpu_times_are_read_as_the_kernel_writes_them():
    stat = "cpu  9 9 9 9 9 9\ncpu0 1 1 1 300 20 1\ncpu1 1 1 1 7 7 1\nintr 5\n"
    assert disturbance.idle_seconds(stat, {0}) == pytest.approx(320 * disturbance.TICK)
    with open("/proc/self/stat") as own:
        used = disturbance.used_seconds(own.read().replace("(", "(an odd) ", 1))
    assert used == pytest.approx(sum(os.times()[:4]), abs=0.1)


@pytest.mark.parametrize(
    ("lost", "kept", "tried"), [([3], 3, 1), ([50, 4], 4, 2), ([50, 30, 40, 0], 30, 3)]
)
def test_a_disturbed_run_is_made_again(monkeypatch, lost, kept, tried):
    tries = iter(lost)
    monkeypatch.setattr(window, "_once", lambda *_: {"disturbance": next(tries)})
    assert window.measure(None, "ping") == {"disturbance": kept}
    assert len(list(tries)) == len(lost) - tried


def test_each_guest_takes_a_turn_unless_all_are_busy_at_once(monkeypatch):
    seen = []

    def measured(stage, workload):
        seen.append((workload, stage.guests[0]))
        return {"modelled_cycles": stage.guests[0], "disturbance": stage.guests[0]}

    monkeypatch.setattr(measure, "measure", measured)
    monkeypatch.setattr(measure, "_warm_up", lambda *_: None)
    stage = Stage(SimpleNamespace(check_consoles=lambda: None), [1, 2, 3, 6])
    ping, four = (Run("counted", "credit2", "stock", each, 0) for each in ("ping", "ping-four"))
    assert dict(measure._repeat(stage, [ping, four])) == {
        ping: {"modelled_cycles": 3, "disturbance": 6},
        four: {"modelled_cycles": 1, "disturbance": 1},
    }
    assert seen == [("ping", 1), ("ping-four", 1), ("ping", 2), ("ping", 3), ("ping", 6)]


def in_a_network_of_its_own(script):
    command = ["unshare", "--user", "--map-root-user", "--net", "--pid", "--fork", "--kill-child"]
    script = f"PATH=$PATH:/sbin; ip link set lo up; {script}"
    result = subprocess.run(
        [*command, "sh", "-ec", script], capture_output=True, text=True, timeout=60, check=False
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_a_peer_reports_what_arrived():
    program = f"{sys.executable} -I {peer.__file__}"
    said = in_a_network_of_its_own(
        f"{program} 127.0.0.2 & {program} 127.0.0.3 & "
        "until [ $(ss -Htln | wc -l) = 2 ]; do sleep 0.05; done; "
        f"{program} 127.0.0.2 127.0.0.3 1000001"
    )
    arrived, seconds = said.split()
    assert arrived == "1000001" and float(seconds) > 0


@pytest.mark.parametrize("rate", [0, 2000])
def test_every_ping_is_answered(rate):
    said = in_a_network_of_its_own(
        f"{sys.executable} -I {sender.__file__} 50 {rate} 127.0.0.2 127.0.0.3 --protocol icmp"
    )
    trips = said.strip("[]\n").split(", ")
    assert len(trips) == 50 and all(0 < float(each) < sender.PATIENCE_SECONDS for each in trips)


def test_round_trips_are_in_nested_time(monkeypatch):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        monkeypatch.setattr(sender, "PORT", server.getsockname()[1])

        def answer_late():
            request, client = server.recvfrom(100)
            time.sleep(0.1)
            server.sendto(request, client)

        threading.Thread(target=answer_late, daemon=True).start()
        began = time.time()
        (trip,) = sender.requests(sender.PROTOCOLS["udp"], ["127.0.0.1"], 1, 0, slowdown=50)
        assert 0.1 <= 50 * trip <= time.time() - began
