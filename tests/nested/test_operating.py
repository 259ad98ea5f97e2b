"""`xenio top`, `metrics` and `ab` on a real host."""

import json
import re
import shlex

import pytest

from bridging import Bridge
from scheduling import LIGHT
from vifs import SWITCH, Backend, changed


def test_top_shows_a_stream_its_pair_and_the_fast_path(host, guest):
    web = guest("pv")

    def shows_it(view):
        [traffic] = (each for each in view["guests"] if each["name"] == "pv")
        vcpus = [vcpu for llc in view["llcs"] for vcpu in llc["vcpus"] if vcpu["name"] == "pv"]
        return (
            (traffic["receive_bytes"] or 0) > 2 * (traffic["transmit_bytes"] or 0)
            and (view["bridges"]["xenbr0"]["fast_share"] or 0) > 0.5
            and any(vcpu["running"] and (vcpu["peer"] or {}).get("domid") == 0 for vcpu in vcpus)
        )

    with host.outside.stream_to(web, LIGHT), host.start("xenio top --json --interval 1") as top:
        host.wait_until(lambda: any(map(shows_it, map(json.loads, top.out.split("\n")[:-1]))), 120)


def test_metrics_are_served_on_loopback_in_the_guests_direction(host, guest):
    web = guest("pv")
    with host.start("echo $$; exec xenio metrics --serve 0 2>&1") as server:
        started = host.wait_until(lambda: re.search(r"(\d+)\n.* (http://\S+)\n", server.out), 120)
        pid, address = started.groups()
        assert f"127.0.0.1:{address.split(':')[2].split('/')[0]} " in host.succeed("ss -Htln")

        def scrape():
            text = host.succeed(f"busybox wget -qO - {address}")
            (host.out / "metrics.prom").write_text(text)
            pattern = r'^xenio_guest_network_(\w+)_bytes_total\{domain="pv",vif="0"\} (\S+)'
            held = host.succeed(
                f"ls -l /proc/{pid}/fd | grep -c xen; grep -c xen/ /proc/{pid}/maps"
            )
            return {side: float(count) for side, count in re.findall(pattern, text, re.M)}, held

        before, held_before = scrape()
        with host.outside.stream_to(web, LIGHT):
            Backend(host, web).wait_for("tx_packets", 200)
        after, held = scrape()
    received, sent = (after[side] - before[side] for side in ("receive", "transmit"))
    assert received > 100_000 > sent
    assert held == held_before, "a scrape left a handle or a mapping behind"


def test_ab_measures_what_the_switches_do(host, guest):
    web, settings = guest("pv"), host.status()["settings"]
    # One more than the frames that go fast while the guest gets twenty.
    script = f"""
        packets={Backend(host, web).files}/statistics/tx_packets
        fast=/sys/class/net/xenbr0/xenio/fast
        read before < $fast; read first < $packets
        until read now < $packets; [ $((now - first)) -ge 20 ]; do sleep 0.1; done
        read after < $fast; echo $((after - before + 1))"""
    options = r"--pairs 2 --warm-ups 0 --settle 0 --number '\d+' --json"
    with host.outside.stream_to(web, LIGHT):
        result = json.loads(host.succeed(f"xenio ab {options} -- sh -c {shlex.quote(script)}"))
    assert result["off"] == [1, 1] and result["ratio"] > 2
    # Two pairs may be too few even for that ratio.
    assert result["verdict"] == ("higher" if result["interval"][0] > 1 else "inconclusive")
    assert set(result["features"]) == {key for key, to in settings.items() if to == "on"} | {
        "bridge"
    }
    assert host.status()["settings"] == settings


@pytest.mark.parametrize(
    ("name", "status"), [("TERM", 143), pytest.param("INT", 130, marks=pytest.mark.full)]
)
def test_a_signal_leaves_the_settings_as_they_were(host, name, status):
    bridge = Bridge(host, "xenbr0")
    unusual = f"echo bypass > {bridge.files}/mode; echo off > {SWITCH}_steer"
    with changed(host, unusual, f"echo auto > {bridge.files}/mode; echo on > {SWITCH}_steer"):
        settings = host.status()["settings"]
        script = f"cat {SWITCH} {bridge.files}/mode > /tmp/seen; kill -{name} $PPID; exec sleep 600"
        options = "--include-bypass --warm-ups 0 --settle 0"
        result = host.run(f"env --default-signal xenio ab {options} -- sh -c '{script}'")
        assert result.status == status and "may cut its guests off" in result.err
        assert host.succeed("cat /tmp/seen; rm /tmp/seen").split() == ["off", "off"]
        after = host.status()
        assert (after["settings"], after["bridges"]["xenbr0"]["mode"]) == (settings, "bypass")


@pytest.mark.full
def test_top_draws_on_a_terminal(host):
    command = "stty rows 40 cols 100; xenio top --count 1 --interval 0.1"
    screen = host.succeed(f"TERM=xterm script -qec '{command}' /dev/null")
    assert all(text in screen for text in ("LLC 1: CPUs 2-3", "Domain-0/0", "q quits"))


@pytest.mark.full
def test_without_root_each_says_so(host):
    for command in ("top", "doctor", "metrics", "ab -- true"):
        [line] = host.fail(f"setpriv --reuid 65534 xenio {command}").splitlines()
        assert "not root" in line
