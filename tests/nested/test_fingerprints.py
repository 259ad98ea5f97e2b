"""A line that upstream adds to a fingerprinted function turns that path off, and no other."""

import json
import shutil
from pathlib import Path

import pytest

from bridging import Bridge
from vifs import Backend, mapping_large_packets
from xenio_build import linux, modules, xen
from xenio_build.config import BUILD
from xenio_build.steps import building
from xenio_fingerprint.definitions import find
from xenio_fingerprint.statements import split
from xenio_lab import Host, Options

PINGS = 20
FORWARD = ("net/bridge/br_forward.c", "br_dev_queue_push_xmit")
BYPASS = ("net/bridge/br_forward.c", "__br_forward")
DELIVER = ("drivers/net/xen-netback/rx.c", "xenvif_rx_skb")
COPY = ("drivers/net/xen-netback/netback.c", "xenvif_fill_frags")
UNMAP = ("drivers/xen/grant-table.c", "gnttab_unmap_refs")
FLUSH = ("xen/common/grant_table.c", "gnttab_flush_tlb")
RELOAD = """
    rmmod xen_netback bridge
    insmod $OUT/bridge.ko
    insmod $OUT/xen-netback.ko
    ip link add xenbr0 type bridge
    ip link set eth0 master xenbr0 up
    ip address add 192.0.2.1/24 dev xenbr0
    ip link set xenbr0 up"""


class PlantedKernel(linux.Kernel):
    """Debian's headers, with a copy of its source."""

    @property
    def name(self) -> str:
        return f"{self.series}-planted"

    @property
    def home(self) -> Path:
        return super().home / "planted"

    @property
    def root(self) -> Path:
        return super().home / "root"


def plant(source, function):
    """A harmless statement, just before the function's closing brace."""
    lines = source.split("\n")
    lines.insert(find(split(source), function)[-1].lines.start - 1, "barrier();")
    return "\n".join(lines)


def copy_and_plant(source, copy, places):
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(source, copy, symlinks=True)
    for file, function in places:
        (copy / file).write_text(plant((copy / file).read_text(), function))


def load_planted(host, *places):
    with building():
        debians = linux.fetch(host.options.kernel)
        kernel = PlantedKernel(debians.series, debians.release, debians.version)
        copy_and_plant(debians.source, kernel.source, places)
        for module in modules.build(kernel):
            shutil.copy(module, host.out)
    host.succeed(RELOAD)


def assert_reported(host, expected):
    """`expected` has, for each path that is off, the place that turned it off."""
    rows = host.status()["built_off"]
    assert {row["path"]: (row["file"], row["name"]) for row in rows} == expected
    status = host.succeed("xenio status")
    findings = json.loads(host.run("xenio doctor --json").out)["findings"]
    problems = " ".join(each["text"] for each in findings if each["id"] == "built-off")
    for path, (file, function) in expected.items():
        assert f"Built off: {path}, since {function} in {file} has changed" in status
        assert f"{path} is built off, since {function} in {file} has changed" in problems
    assert "switched-off" not in {each["id"] for each in findings}


def carry_traffic(host, web):
    """The bridge's counters and netback's that rose."""
    with (
        Bridge(host, "xenbr0").counting("local_fast") as bridge,
        Backend(host, web).counting() as netback,
    ):
        for target in (web, host):
            host.outside.succeed(f"ping -q -c {PINGS} -i 0.02 -s 1000 -w 60 {target.address}")
        for direction in ("", "-R"):
            assert "iperf Done" in host.outside.iperf3(web, f"-n 2M {direction}").succeed()
        with mapping_large_packets(host):
            assert "iperf Done" in host.outside.iperf3(web, "-n 2M -R").succeed()
    return bridge, netback


def test_a_line_in_the_bridge_and_one_in_netback(capsys):
    with Host(Options(debug=True)) as host:
        assert host.status()["built_off"] == []
        load_planted(host, FORWARD, DELIVER)
        said = capsys.readouterr().err
        assert f"bridge-forward is built off: {FORWARD[1]} in" in said
        assert f"netback-rx is built off: {DELIVER[1]} in" in said
        assert_reported(host, {"bridge-forward": FORWARD, "netback-rx": DELIVER})

        # No setting brings them back.
        result = host.run("xenio set netback=on bridge=auto")
        assert not result.status and FORWARD[1] in result.err and DELIVER[1] in result.err
        web = host.guest("web")
        for mode in ("auto", "bypass"):
            Bridge(host, "xenbr0").set_mode(mode)
            bridge, netback = carry_traffic(host, web)
            assert not bridge["fast"] and bridge["slow_built_off"] >= 2 * PINGS
            assert not netback["rx_direct"]
            assert bridge["local_fast"] and netback["tx_copied"] and netback["unmapped_direct"]
        host.check_consoles()


@pytest.mark.full
def test_the_other_paths_and_a_file_that_asks_for_bypass():
    with Host(Options(debug=True)) as host:
        load_planted(host, BYPASS, COPY, UNMAP)
        bridge_paths = {"bridge-forward": BYPASS, "bridge-bypass": BYPASS}
        assert_reported(host, bridge_paths | {"netback-tx": COPY, "netback-unmap": UNMAP})

        xenbr0 = Bridge(host, "xenbr0")
        assert BYPASS[1] in host.fail("xenio set bridge=bypass --bridge xenbr0")
        assert "not supported" in host.fail(f"echo bypass > {xenbr0.files}/mode")
        settings = r"steal = off\n[bridge xenbr0]\nbridge = bypass\n"
        said = host.succeed(f"printf '{settings}' >/run/try.conf; xenio apply /run/try.conf 2>&1")
        assert BYPASS[1] in said
        assert (xenbr0.mode(), host.status()["settings"]["steal"]) == ("auto", "off")

        _, netback = carry_traffic(host, host.guest("web"))
        assert netback["rx_direct"] and not netback["tx_copied"] and not netback["unmapped_direct"]
        host.check_consoles()


@pytest.mark.full
def test_a_line_in_xen(monkeypatch):
    planted = BUILD / "xen/planted"
    with building():
        copy_and_plant(xen.source_tree()[0], planted, [FLUSH])
    monkeypatch.setenv("XEN_SRC", str(planted))
    with Host(Options(xen_args="skip-flush=on")) as host:
        assert_reported(host, {"skip-flush": FLUSH})
        assert FLUSH[1] in host.fail("xenio set skip-flush=on")
        host.fail("xl set-parameters skip-flush=on")
        host.succeed("xenio set skip-flush=off")

        _, netback = carry_traffic(host, host.guest("web", 'tsc_mode="always_emulate"'))
        status = host.status()
        assert netback["tx_mapped"] and status["settings"]["skip-flush"] == "off"
        assert status["counters"]["fast_rdtscs"] and not status["counters"]["flushes_skipped"]
        host.check_consoles()
