"""`xenio trace` counts what was sent, blames the right stage, and ends with its reader."""

import json
import re
from contextlib import contextmanager, nullcontext

import pytest

from vifs import Backend, changed, switched_off

INTO_GUEST = ["nic", "bridge", "queue", "copy", "notify", "total"]
TRACEPOINTS = ["tx_fetch", "rx_take", "rx_copy", "rx_notify", "rx_done"]
BRIDGE_MODE = "/sys/class/net/xenbr0/xenio/mode"
MS = 1_000_000
DELAY = 400 * MS  # hundreds of times what a stage takes
STRAY = 15  # ARP and IPv6's announcements are packets too
WAIT_FOR_START = "until grep -q tracing $log; do kill -0 $!; sleep 0.1; done"


class Trace:
    def __init__(self):
        self.paths = {}

    def read(self, text):
        print(text)
        report = json.loads(text)
        self.lost = report["lost"]
        for path in report["paths"]:
            ends = tuple(path[end]["name"] or path[end]["kind"] for end in ("from", "to"))
            self.paths[ends] = path
            assert not path["invalid"]
            # A stale sample's time could be anything; a true one lies within the trace.
            assert all(s["max_ns"] < (report["seconds"] + 5) * 1e9 for s in path["stages"].values())

    def counted(self, ends, least, most):
        """Two samples that want one slot lose one, so `lost` is part of the sum."""
        path = self.paths[ends]
        assert least - self.lost <= path["packets"] + path["frozen"] <= most + STRAY
        return path["stages"]


@contextmanager
def started(host, options):
    """Gives the job, and the process id of a trace that is running."""
    script = f"log=$(mktemp); xenio trace --duration 300 {options} 2>$log & {WAIT_FOR_START}"
    with host.start(f"set -e; {script}; rm $log; echo $!; wait $!") as job:
        host.wait_until(lambda: job.out.endswith("\n") or not job.running)
        yield job, int(job.out)


@contextmanager
def tracing(host, options):
    """Ended as by Ctrl-C. It then holds what the command printed."""
    trace = Trace()
    with started(host, f"--json {options}") as (job, pid):
        yield trace
        host.succeed(f"kill -INT {pid}")
        trace.read(job.succeed().splitlines()[-1])


def ping(machine, target, count, options="-i 0.01"):
    """Goes on until `count` have been answered. Returns how many it sent."""
    said = machine.succeed(f"ping -q -c {count} -w 60 {options} {target.address}")
    return int(re.search(r"(\d+) packets transmitted", said)[1])


def delayed(host, device):
    add = f"tc qdisc add dev {device} root netem delay {DELAY // MS}ms"
    return changed(host, add, f"tc qdisc del dev {device} root")


def test_every_packet_is_timed_and_a_delay_shows_in_its_own_stage(host, guest):
    web = guest("web")
    backend = Backend(host, web)
    with (
        delayed(host, backend.name),
        backend.counting() as risen,
        tracing(host, "--every 1 --domain web") as trace,
    ):
        sent = ping(host.outside, web, 50, "-i 0.04")
    inward = trace.counted(("nic", "web"), 50, sent)
    outward = trace.counted(("web", "nic"), 50, sent)
    assert trace.lost < 25
    assert list(inward) == INTO_GUEST and list(outward) == ["fetch", "bridge", "queue", "total"]
    assert risen["rx_direct"] >= 25 and risen["rx_traced"] >= inward["total"]["count"]

    for name in ("queue", "total"):
        assert 0.95 * DELAY < inward.pop(name)["p50_ns"] < 3 * DELAY
    for stage in (*inward.values(), *outward.values()):
        assert stage["p50_ns"] < DELAY / 4


def test_the_stock_paths_are_sampled_at_the_chosen_rate(host, guest):
    web = guest("web")
    with (
        switched_off(host),
        changed(host, f"echo off > {BRIDGE_MODE}", f"echo auto > {BRIDGE_MODE}"),
        Backend(host, web).counting() as risen,
        tracing(host, "--every 4") as trace,
    ):
        sent = ping(host.outside, web, 400, "-f -l 4")
    assert not risen["rx_direct"]
    # 100 are expected each way, with a standard deviation of under 9.
    trace.counted(("web", "nic"), 50, sent / 4 + 40)
    assert list(trace.counted(("nic", "web"), 50, sent / 4 + 40)) == INTO_GUEST


def test_merged_flooded_and_dropped_packets_are_each_counted_once(host, guest):
    web = guest("web")
    backend = Backend(host, web)
    port = f"ip link set {backend.name} type bridge_slave hairpin"
    drop = f"tc qdisc add dev {backend.name} root netem loss 100%"
    with backend.counting() as risen, tracing(host, "--every 1") as trace:
        host.outside.iperf3(web, "-n 2M").succeed()
        # The bridge sends the guest its own broadcasts, and the NIC a clone of each.
        with changed(host, f"{port} on", f"{port} off"):
            web.run("ping -q -b -c 30 -i 0.01 -W 0.1 192.0.2.255")
        sent = ping(host, web, 30)
        with changed(host, drop, f"tc qdisc del dev {backend.name} root"):
            host.outside.fail(f"ping -q -c 30 -i 0.01 -W 0.1 {web.address}")

    into = [("nic", "web"), ("web", "web"), ("host", "web")]
    sampled = sum(trace.paths[ends][key] for ends in into for key in ("packets", "frozen"))
    assert sampled <= risen["rx_traced"] <= risen["tx_packets"] <= sampled + trace.lost + STRAY
    inward = trace.paths[into[0]]
    assert inward["frames"] > inward["packets"]
    assert 30 - trace.lost <= inward["unfinished"] <= 30 + STRAY
    assert list(trace.counted(into[1], 30, 30)) == ["fetch", *INTO_GUEST[1:]]
    assert list(trace.counted(into[2], 30, sent)) == INTO_GUEST[2:]


def test_traces_may_overlap_and_kill_ends_one(host, guest):
    web = guest("web")

    def users():
        """Each program that is attached to one of its tracepoints holds the module."""
        return int(host.succeed("cat /sys/module/xen_netback/refcnt"))

    before = users()
    with started(host, "--every 1") as (job, pid):
        assert users() == before + len(TRACEPOINTS)
        table = host.succeed(f"xenio trace --every 1 -- ping -q -c 20 -i 0.02 {web.address}")
        host.succeed(f"kill -KILL {pid}")
        assert job.wait().status == 128 + 9
    host.wait_until(lambda: users() == before)
    with Backend(host, web).counting() as risen:
        ping(host.outside, web, 20)
    assert risen["tx_packets"] >= 20 and not risen["rx_traced"]
    assert re.search(r"dom0 -> web \(domain \d+\)\nSTAGE +COUNT +P50 +P90 +P99 +MAX\nqueue", table)


@pytest.mark.parametrize("setting", ["on", "off"])
def test_the_tracepoints_serve_any_tracer(host, guest, setting):
    web = guest("web")
    instance = "/sys/kernel/debug/tracing/instances/test"
    with (
        switched_off(host) if setting == "off" else nullcontext(),
        changed(host, f"mkdir {instance}", f"rmdir {instance}"),
    ):
        host.succeed(f"echo 1 > {instance}/events/xen_netback/enable")
        ping(host.outside, web, 10, "-i 0.05 -s 700")
        events = host.succeed(f"echo 0 > {instance}/tracing_on; cat {instance}/trace")
    vif = Backend(host, web).name.removeprefix("vif")
    seen = re.findall(rf"xenvif_(\w+): vif={vif} queue=0(.*)", events)
    assert {name for name, _ in seen} == set(TRACEPOINTS)
    steps = " ".join(name for name, _ in seen if name != "tx_fetch")
    assert "rx_take rx_copy rx_notify rx_done" in steps
    assert sum(name == "rx_done" and rest.endswith("len=742") for name, rest in seen) >= 10
